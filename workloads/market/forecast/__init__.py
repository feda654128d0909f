"""Ask a model for its chance and its cost on a task, and read the answer."""
