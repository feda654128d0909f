"""Ways to play from outside a sweep: Python, MCP and the terminal."""
