"""Forecasts made during and after the work, from its stored record, and the markets that use them."""
