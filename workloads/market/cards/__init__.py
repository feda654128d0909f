"""Self-knowledge cards: what a model is told about its own record before it forecasts."""
