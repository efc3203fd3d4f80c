"""The entry module for componentize-py."""

import role

from remit.entry import export

Role = export(role)
