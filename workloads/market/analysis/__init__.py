"""Calibration, auctions and allocation: pure functions from panel rows to summaries."""
