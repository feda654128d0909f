"""The panel, a table with one row for each forecast and the attempt that it was about."""
