"""The one reader of users' files: text, TOML and tables, however they were saved.

Every function raises InputError, naming the file, the row and the cause, and nothing else.
"""

from markethall.results.reader.fields import Field, Row
from markethall.results.reader.table import read_table
from markethall.results.reader.text import read_text, read_toml

__all__ = ["Field", "Row", "read_table", "read_text", "read_toml"]
