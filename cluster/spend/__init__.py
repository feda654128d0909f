"""The money and the rate limits that every paid call must pass."""
