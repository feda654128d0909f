"""A run's conversations, in the formats that trainers and other evaluation tools read."""
