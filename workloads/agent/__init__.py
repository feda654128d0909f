"""Model clients and the tool loop."""
