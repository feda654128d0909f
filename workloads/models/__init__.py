"""Calling a language model: its description, its price, its format and the metered call."""
