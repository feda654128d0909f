"""Business Arena: an agent runs a cross-border shop."""
