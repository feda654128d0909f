"""The live market, in which only the winner of each auction attempts the task."""
