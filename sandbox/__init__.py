"""Run commands in isolation."""
