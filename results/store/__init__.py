"""A run folder's SQLite store. All SQL is here."""
