"""Names of stored rubrics and templates, and references to their versions."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt

NAME_PATTERN = "^[A-Za-z0-9_-]{1,100}$"
NAME_RULE = "A name is 1 to 100 ASCII letters, digits, - and _."
MAX_VERSION = 999_999_999

_REFERENCE = re.compile(r"([A-Za-z0-9_-]+)(?:@(\S*))?")
_VERSION = re.compile(r"[0-9]{1,9}")


class VersionReference(NamedTuple):
    name: str
    version: int | None = None
    """None stands for the published version."""


def is_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def name_from(title: str) -> str:
    """Turns `Qualité (v2)` into `Qualite_v2`. Non-Latin letters stay, so check with `is_name`."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", title))
    return "_".join(re.findall(r"[\w-]+", unaccented))


def looks_like_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text.strip()) is not None


def parse_reference(text: str, field: str) -> VersionReference | None:
    """The stored version that `text` names, or None where it is not shaped like a name."""
    match = _REFERENCE.fullmatch(text.strip())
    if match is None:
        return None
    name, version = match.groups()
    if version is None:
        return VersionReference(name)
    if not _VERSION.fullmatch(version):
        raise Invalid(
            f"'{excerpt(text)}' names no version. Write {excerpt(name)}@3 for version 3, "
            "or the name alone for the published one.",
            field=field,
        )
    return VersionReference(name, int(version))


def with_parent_keys(key: str) -> Iterator[str]:
    """For `a.b.c`: `a.b.c`, `a.b` and `a`."""
    while key:
        yield key
        key = key.rpartition(".")[0]
