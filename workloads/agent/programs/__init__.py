"""Agent programs: Codex, Claude Code or a user's own, run in a trial's sandbox in place of our loop.

A program reaches nothing but a port on the sandbox's loopback. `relay` carries that port's connections to
the worker, where `server` hands model requests to the `gateway` and tool calls to `tools`. `session` runs
all of it for one trial, and is the place to start reading.
"""
