"""The scoreboard: one row for each agent, with which a run ends in the terminal and the report opens."""
