"""Matches, in which several agents run shops in one world, and the tournaments that rate them."""
