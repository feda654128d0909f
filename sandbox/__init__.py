"""Run commands in isolation.

`open_sandbox` is the way in. Housekeeping of containers is in `engine`, and of images in `images`.
"""

from markethall.sandbox.opening import open_sandbox
from markethall.sandbox.protocol import CommandError, CommandResult, Process, Sandbox, SandboxGone, TooLarge
from markethall.sandbox.settings import SandboxSettings

__all__ = [
    "CommandError",
    "CommandResult",
    "Process",
    "Sandbox",
    "SandboxGone",
    "SandboxSettings",
    "TooLarge",
    "open_sandbox",
]
