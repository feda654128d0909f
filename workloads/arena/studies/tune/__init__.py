"""Search a strategy's parameters with Optuna."""
