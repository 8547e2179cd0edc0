"""The two columns of a grade that only reports read: its `kind`, and its item's `tag_hashes`.

Both repeat what is stored elsewhere, in a form of which a million can be read in a moment.
Changing either form needs a migration.
"""

import hashlib
import struct
import zlib
from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_json

from gradewell.store.items import Tag

KIND = (
    *("mode", "status", "error_code", "score", "scale_low", "scale_high", "pass_score"),
    *("fractional", "label", "winner", "orders", "passed", "system", "system_b"),
    *("rubric_key", "judge"),
)
"""A report counts the grades that agree in these columns together."""

# Twelve bytes are exactly 16 characters of base64, so joined texts decode as one.
_TAG_HASHES = struct.Struct("<IQ")


def kind_of(columns: Mapping[str, Any]) -> str:
    return to_json([columns[name] for name in KIND]).decode()


def tag_hashes(tags: Iterable[Tag]) -> str:
    """For each tag, its `name_hash` and its `tag_hash`."""
    named = ((f"{tag.source}.{tag.key}", tag.value) for tag in tags)
    hashes = (_TAG_HASHES.pack(name_hash(name), tag_hash(name, value)) for name, value in named)
    return b64encode(b"".join(hashes)).decode()


def name_hash(name: str) -> int:
    return zlib.crc32(name.encode())


def tag_hash(name: str, value: str) -> int:
    whole = hashlib.blake2b(f"{name}\0{value}".encode(), digest_size=8)
    return int.from_bytes(whole.digest(), "little")
