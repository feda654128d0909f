"""Scripted shopkeepers. They see a shop only through its public tools."""
