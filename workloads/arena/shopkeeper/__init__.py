"""A language model as the keeper of a shop."""
