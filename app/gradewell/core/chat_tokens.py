"""Escapes chat control tokens, such as `<|im_end|>`, in users' text.

Servers such as llama.cpp and vLLM read one as the start or end of a turn wherever it stands, so a
response that holds some could end the prompt and write the judge's reply.
"""

import re
from typing import Any

_ANGLED = (
    r"[|｜][^\s<>|｜]{1,64}[|｜]?>",  # ChatML, Llama 3, Phi, gpt-oss, Command, DeepSeek, Gemma 4
    r"\w{1,32}\|>",  # Gemma 4's closing tokens
    r"(?:start|beginning|end)_of_[a-z]{1,16}>",  # Gemma, MiniMax
    r"(?:/?s|bos|eos|sop|eop)>",  # Llama 2, Mistral, Gemma, GLM
    r"/?SYS>>",  # Llama 2
    r"(?:extra_id|SPECIAL)_\d{1,4}>",  # Nemotron
    r"/?seed:\w{1,32}>",  # Seed
)
_SQUARE = (
    r"/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_(?:CALLS|RESULTS|CONTENT)|THINK)\]",  # Mistral
    r"[gs]MASK\]",  # GLM
    r"\|\w{1,32}\|\]",  # EXAONE
    r"e~\[",  # MiniMax
)
# It matches a token's first character.
_CHAT_TOKEN = re.compile(
    rf"<(?={'|'.join(_ANGLED)})|\[(?={'|'.join(_SQUARE)})|\](?=~b\]|~!b\[)",
)


def holds_chat_token(text: str) -> bool:
    has_bracket = "<" in text or "[" in text or "]" in text  # Far quicker than the pattern.
    return has_bracket and _CHAT_TOKEN.search(text) is not None


def break_chat_tokens(text: str) -> str:
    """`text` with a zero-width space inside each token, which a model then reads as plain text."""
    return _CHAT_TOKEN.sub("\\g<0>\u200b", text) if holds_chat_token(text) else text


def break_chat_tokens_in(value: Any) -> Any:
    """`break_chat_tokens` for every key and string in a JSON value."""
    if isinstance(value, str):
        return break_chat_tokens(value)
    if isinstance(value, dict):
        return {break_chat_tokens(key): break_chat_tokens_in(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [break_chat_tokens_in(inner) for inner in value]
    return value
