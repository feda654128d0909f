"""What a live run says of itself: its health, its Prometheus metrics and its event log."""
