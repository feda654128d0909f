"""Playing one episode, by a strategy, a model or both."""
