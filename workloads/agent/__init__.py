"""The agent loop: a model uses a workload's tools, and every step is journalled."""
