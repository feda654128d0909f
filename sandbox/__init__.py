"""Run commands in isolation.

`open_sandbox` is the way in. Housekeeping of containers is in `engine`, and of images in `images`.
"""

from markethall.sandbox.opening import open_sandbox
from markethall.sandbox.protocol import CommandError, CommandResult, SandboxGone, TooLarge
from markethall.sandbox.settings import SandboxSettings
from markethall.sandbox.shell import Process, Sandbox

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
