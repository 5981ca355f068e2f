"""The reasoning that some LLMs write into their reply."""

import re

_OPENING = re.compile(r"<(?:think|thinking|reasoning)>", re.IGNORECASE)
_CLOSING = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)


def without_reasoning_tags(reply: str) -> str:
    """Drafts inside the reasoning are not the answer. Some servers leave out the opening tag."""
    after_reasoning = _CLOSING.split(reply)[-1]
    return _OPENING.split(after_reasoning)[0]
