"""A distributed evaluation cluster for language-model agents in markets.

The public API is the names in `__all__`, which are listed in `__init__.pyi`, the table reader,
`markethall.results.reader`, and the training adapters, `markethall.gym` and `markethall.trl`.
Everything else may change between releases.
"""

import lazy_loader

__version__ = "0.2.0"

# Each name is imported on first use, so that the command line and the workers start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
