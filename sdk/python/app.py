"""What componentize-py is pointed at."""

import role

from remit.entry import export

Role = export(role)
