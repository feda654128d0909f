"""The kinds of task that the market can be run on."""
