"""Token counts without the judge's tokenizer."""

import re

from gradewell.core.outcomes import Notice
from gradewell.schemas.calls import Message

# No common tokenizer fits much more than one of these into a token. Scripts that are written
# without spaces are cut into shorter runs.
_PIECE = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7ff]{1,2}|[0-9]{1,3}|[^\W\d]{1,24}|[^\w\s]{1,64}")
_TOKENS_PER_PIECE = 0.7
_SMALLEST_WINDOW = 1000
_SAMPLE_CHARS = 200_000


def characters(messages: list[Message]) -> int:
    return sum(len(message["content"]) for message in messages)


def about(messages: list[Message]) -> int:
    """A rough count, at four bytes to the token."""
    return _size(messages) // 4 + 8 * len(messages)


def at_most(messages: list[Message]) -> int:
    """No token is shorter than a byte. The rest allows for the chat template and a schema."""
    return _size(messages) + 64 * len(messages)


def _size(messages: list[Message]) -> int:
    return sum(len(message["content"].encode()) for message in messages)


def at_least(messages: list[Message]) -> int:
    """A count that the real one should exceed. Past 200,000 characters it is extrapolated."""
    pieces = 0.0
    for message in messages:
        text = message["content"]
        pieces += _PIECE.subn("", text[:_SAMPLE_CHARS])[1] * max(1, len(text) / _SAMPLE_CHARS)
    return int(pieces * _TOKENS_PER_PIECE)


def truncation(messages: list[Message], counted: int | None) -> Notice | None:
    """A warning where the provider counted far fewer tokens than were sent, as Ollama may."""
    plain = all(message["content"].isascii() for message in messages)
    if not counted or characters(messages) <= counted * (5 if plain else 1):
        return None
    sent = at_least(messages)
    if sent < _SMALLEST_WINDOW or counted >= sent:
        return None
    return Notice(
        code="prompt_truncated",
        message=f"The judge counted {counted:,} prompt tokens, but at least {sent:,} were sent. "
        "It probably cut the prompt, so do not trust this verdict. Give it a larger context.",
    )
