"""The functions behind `import markethall`. Each imports what it needs when it is called."""

from os import PathLike

AnyPath = str | PathLike[str]
