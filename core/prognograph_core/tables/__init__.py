"""The one reader and writer of tables."""

from prognograph_core.tables.files import TableFile, read_table
from prognograph_core.tables.writing import check_table_file, write_table

__all__ = ["TableFile", "check_table_file", "read_table", "write_table"]
