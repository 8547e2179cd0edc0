"""People's verdicts: what they belong to, and whether a rubric allows them."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from gradewell.core.errors import Invalid
from gradewell.core.label_parts import formula_of
from gradewell.core.rubrics import LabelRubric, Number, Rubric, Scale, plain
from gradewell.core.text import digest, excerpt
from gradewell.core.verdicts import Mode

Sampling = Literal["random", "imported", "targeted"]
StoredSampling = Sampling | Literal["drawn"]
"""A label from a filter's queue is shown as `random`, but is no sample of its batch."""

HUMAN_FIELD: dict[Mode, str] = {"absolute": "human_score", "relative": "human_winner"}
HUMAN_FIELDS = tuple(HUMAN_FIELD.values())

_MAX_IMPORTED = 100
_ID_CHARS = 32
_BLANKS = {"", "n/a", "na", "n.a.", "#n/a", "none", "null", "nan", "-", "\u2013", "\u2014", "?"}


class HumanVerdict(NamedTuple):
    score: Number | None = None
    label: str | None = None
    winner: str | None = None
    formula: str | None = None
    """For the total of a checklist or a weighted rubric, a hash of how it is added up."""


class RubricIdentity(NamedTuple):
    """What decides whether the labels made under one rubric count under another."""

    name: str | None
    hash: str
    scale: list[Any]
    """Equal for rubrics that take the same verdicts."""

    def is_version_of(self, other: "RubricIdentity") -> bool:
        return self.hash == other.hash or (self.name is not None and self.name == other.name)


class LabelSubject(NamedTuple):
    """What the labels of one grade belong to."""

    subject: str
    name: str | None
    """The name that the grade shows for its rubric."""
    rubric: RubricIdentity


def identity_of(name: str | None, content_hash: str, rubric: Rubric, mode: Mode) -> RubricIdentity:
    scale: Any = "pair"
    if mode == "absolute":
        scale = sorted(rubric.scores.items()) if isinstance(rubric, LabelRubric) else rubric.scale
    has_levels = isinstance(rubric, Scale) or mode != "absolute"
    return RubricIdentity(name and name.lower(), content_hash, [scale, has_levels])


def subject_of(origin: str, rubric: RubricIdentity) -> str:
    """What a label belongs to: an item, under the versions of a rubric that share a scale.

    `origin` is the id that the item had when it was first graded, or an earlier subject.
    """
    return origin_of(origin) + digest([rubric.name or rubric.hash, *rubric.scale])[:12]


def with_origin(subject: str, origin: str) -> str:
    """The subject of another item under the same rubric."""
    return origin_of(origin) + subject[_ID_CHARS:]


def origin_of(subject: str) -> str:
    return subject[:_ID_CHARS]


def random_number(subject: str) -> float:
    """A fixed number above 0 and up to 1. The queue of any filter goes from the lowest up."""
    return (int.from_bytes(hashlib.blake2b(subject.encode(), digest_size=6).digest()) + 1) / 2**48


def with_own_verdicts(item: dict[str, Any], name: str | None) -> dict[str, Any]:
    """The item as its grade under this rubric shows it: of `{name: verdict}`, only its own."""
    for field in HUMAN_FIELDS:
        if isinstance(given := item.get(field), dict):
            return item | {field: verdict_under(given, name)}
    return item


def verdict_under(given: Any, name: str | None) -> Any:
    """From the value of `human_score` or `human_winner`, what it holds for this rubric."""
    if not isinstance(given, dict):
        return given
    return next((one for key, one in given.items() if key.lower() == (name or "").lower()), None)


def check_verdict_names(item: Mapping[str, Any], names: Sequence[str]) -> None:
    """Raises unless each of the item's human verdicts is clearly for one of the named rubrics."""
    field = "human_winner" if "human_winner" in item else "human_score"
    given = item.get(field)
    if isinstance(given, dict):
        unused = {name.lower() for name in names}
        for key in given:
            if key.lower() not in unused:
                raise _unknown_name(field, key, names)
            unused.remove(key.lower())
    elif given is not None and len(names) > 1:
        raise Invalid(
            f"{field} does not say which of the {len(names)} rubrics it is for. Write "
            f'{{"{names[0]}": …}}, or in a table name the column {field}.{names[0]}.',
            field=field,
        )


def _unknown_name(field: str, key: str, names: Sequence[str]) -> Invalid:
    at = f"{field}.{excerpt(key)}"
    if key.lower() in map(str.lower, names):
        return Invalid(f"{at} is given twice, in names that differ only in case.", field=at)
    known = f"Use {', '.join(names)}." if names else "Name the rubrics in `rubrics`."
    return Invalid(f"{at} is for a rubric that the item is not graded under. {known}", field=at)


def is_blank(verdict: str) -> bool:
    """Whether a person wrote this to say that they give no verdict."""
    return verdict.strip().casefold() in _BLANKS


def drop_blanks(item: dict[str, Any], rubric: Rubric, name: str | None) -> bool:
    """Takes `N/A` and the like out of the item's `human_score`, unless the rubric has that label.

    Returns whether there was any.
    """
    if (given := verdict_under(item.get("human_score"), name)) is None:
        return False
    labels = rubric.scores if isinstance(rubric, LabelRubric) else ()
    blanks = _BLANKS.difference(label.casefold() for label in labels)
    values = given if isinstance(given, list) else [given]
    kept = [one for one in values if str(one).strip().casefold() not in blanks]
    if len(kept) == len(values):
        return False
    rest: Any = kept
    if isinstance(by_name := item.pop("human_score"), dict):
        rest = {key: one for key, one in by_name.items() if key.lower() != (name or "").lower()}
        rest |= {name: kept} if kept else {}
    if rest:
        item["human_score"] = rest
    return True


def imported(
    item: Mapping[str, Any], rubric: Rubric, name: str | None = None
) -> list[HumanVerdict]:
    """The labels that came with an item, in `human_score` or `human_winner`, for this rubric."""
    field = "human_winner" if "human_winner" in item else "human_score"
    if (given := verdict_under(item.get(field), name)) is None:
        return []
    at = f"{field}.{name}" if isinstance(item[field], dict) else field
    values = given if isinstance(given, list) else [given]
    if len(values) > _MAX_IMPORTED:
        raise Invalid(f"{at} has over {_MAX_IMPORTED} entries, the limit.", field=at)
    if field == "human_winner":
        return [HumanVerdict(winner=winner) for winner in values]
    # A column often holds the mean of several people, so it need not be a whole number.
    return [on_scale(value, rubric, at, whole=False) for value in values]


def on_scale(
    value: Number | str, rubric: Rubric, field: str, *, whole: bool = True
) -> HumanVerdict:
    if isinstance(rubric, LabelRubric):
        named = [one for one in rubric.scores if one.casefold() == str(value).strip().casefold()]
        scored = [one for one, score in rubric.scores.items() if score == value]
        if len(found := (named or scored) if isinstance(value, str) else (scored or named)) == 1:
            return HumanVerdict(rubric.scores[found[0]], found[0])
        raise _off_scale(value, rubric.choices.describe(), field)
    low, high = rubric.scale
    whole = whole and isinstance(rubric, Scale)
    with suppress(ValueError, OverflowError):
        if low <= (score := float(value)) <= high and (score.is_integer() or not whole):
            return HumanVerdict(plain(score), formula=formula_of(rubric))
    raise _off_scale(value, f"a {'whole ' * whole}number from {low} to {high}", field)


def _off_scale(value: Any, wanted: str, field: str) -> Invalid:
    message = f"{field} is {excerpt(repr(value))}, and the rubric takes {excerpt(wanted, 300)}."
    return Invalid(message, code="off_scale", field=field)
