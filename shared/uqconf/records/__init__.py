"""Recorded answers and questions, read from files, lists, arrays and data frames."""

from uqconf.records.columns import Columns
from uqconf.records.reader import Record, read_records
from uqconf.records.sources import Source

__all__ = ["Columns", "Record", "Source", "read_records"]
