"""What is shown in a terminal: results, progress and status."""
