"""The two kinds of expected failure. Any other exception is a bug: loud, and never retried."""


class InputError(Exception):
    """The user's file, flag or environment is wrong. The message names the cause and the fix."""


class InfrastructureError(Exception):
    """The harness could not do its part. The trial gets no score, and may be tried again."""
