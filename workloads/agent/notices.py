"""What the agent loop itself writes to a model, such as the answer to a malformed tool call."""

from markethall.workloads.models import constants
from markethall.workloads.models.cleaning import clean_text
from markethall.workloads.templates import Templates

notice = Templates("markethall.workloads.agent").render


def clipped(text: str) -> str:
    """Return a tool's output as the model gets it: clean, and only its head and tail when it is too long."""
    excess = len(text) - constants.TOOL_OUTPUT_CHARACTERS
    if excess > 0:
        half = constants.TOOL_OUTPUT_CHARACTERS // 2
        text = text[:half] + notice("clipped", count=excess) + text[-half:]
    return clean_text(text)
