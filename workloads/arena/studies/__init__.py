"""Experiments made of many episodes: ablations, forks and parameter searches."""
