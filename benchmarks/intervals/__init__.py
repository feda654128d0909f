"""The simulated studies of coverage.py."""
