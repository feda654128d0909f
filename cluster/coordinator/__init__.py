"""The coordinator, which decides which trial runs when, and records how each one ends."""
