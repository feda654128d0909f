"""A distributed evaluation cluster for language-model agents in markets."""

__version__ = "0.1.0"
