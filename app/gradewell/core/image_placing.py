"""Puts the images of a table's image column into an item."""

import re
from typing import Any

from gradewell.core.field_names import normalize_header
from gradewell.core.image_parts import image_part, is_content, source_of, text_part
from gradewell.core.messages import role_of

_OF_THE_RESPONSE = re.compile("output|response|generated")
_OF_A_SIDE = re.compile("(?:image|img|picture|photo|screenshot)s?([ab])")


def field_for(header: str) -> str | None:
    """Where an image column belongs, by its name. None if the judge takes no images there."""
    name = normalize_header(header)
    if name.startswith("reference"):
        return None
    if side := _OF_A_SIDE.search(name):
        return f"response_{side[1]}" if side.end() == len(name) else "instruction"
    return "response" if _OF_THE_RESPONSE.match(name) else "instruction"


def with_images(field: str, value: Any, sources: list[str]) -> Any:
    """The field's value with an image column's images. Raises `ValueError` if they have no place.

    In messages they fill the empty image parts, as TRL has it, or open the user's first message.
    """
    images = list(map(image_part, sources))
    if field != "instruction" or not isinstance(value, list) or is_content(value):
        if not (value is None or isinstance(value, str) or is_content(value)):
            raise ValueError(f"{field} is not text")
        return [*images, *_parts(value)]
    messages = [dict(one) if isinstance(one, dict) else one for one in value]
    dicts = [one for one in messages if isinstance(one, dict)]
    if places := sum(_is_placeholder(part) for one in dicts for part in _parts(one.get("content"))):
        if places != len(images):
            raise ValueError(f"the messages have places for {places}, not {len(images)}")
        waiting = iter(images)
        for one in dicts:
            if isinstance(parts := one.get("content"), list):
                one["content"] = [
                    next(waiting) if _is_placeholder(part) else part for part in parts
                ]
        return messages
    for one in dicts:
        if role_of(one) == "user":
            key = "content" if one.get("value") is None else "value"
            one[key] = [*images, *_parts(one.get(key))]
            return messages
    raise ValueError("no message is the user's")


def _parts(content: Any) -> list[Any]:
    if isinstance(content, str):
        return [text_part(content)] if content else []
    return content if isinstance(content, list) else [] if content is None else [content]


def _is_placeholder(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "image" and not source_of(part)
