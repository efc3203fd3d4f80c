"""The entry module for componentize-py, which runs it once while the role is built."""

from remit.entry import export
from remit.loading import load_role

Role = export(load_role())
