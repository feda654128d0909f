"""Servers, builders and guards that tests share."""
