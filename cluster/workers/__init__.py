"""The workers that run trials, and the messages between them and the coordinator."""
