"""The base class of requests, paging, and validation errors in plain words."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gradewell.core import limits
from gradewell.core.errors import Invalid, LimitExceeded, UnknownField
from gradewell.core.models import Model
from gradewell.core.names import NAME_PATTERN, NAME_RULE
from gradewell.core.text import checked, excerpt

T = TypeVar("T")

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
ShortText = Annotated[str, Field(max_length=limits.NAME_CHARS)]
Note = Annotated[str, Field(max_length=2000)]

# What is wrong, for each of pydantic's kinds of error. The braces take the error's context.
_FAULTS = {
    "missing": "is required",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "string_type": "must be text, in quotes",
    "int_type": "must be a whole number, without quotes",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_type": "must be a number, without quotes",
    "float_parsing": "must be a number",
    "finite_number": "must be a finite number",
    "list_type": "must be a list, in square brackets",
    "dict_type": "must be an object of keys and values",
    "model_type": "must be an object of keys and values",
    "model_attributes_type": "must be an object of keys and values",
    "literal_error": "must be {expected}",
    "greater_than": "must be over {gt:g}",
    "greater_than_equal": "must be {ge:g} or more",
    "less_than": "must be under {lt:g}",
    "too_short": "must have {min_length} or more entries",
    "string_too_short": "must not be empty",
    "datetime_from_date_parsing": "must be a date or a time, such as 2026-12-31T09:30",
}
_PATTERN_FAULTS = {
    r"\S": "must not be blank",
    NAME_PATTERN: f"cannot be used as it is. {NAME_RULE.rstrip('.')}",
}
_MAX_FIELDS = 1000
_SAMPLING = ("temperature", "top_p", "max_tokens", "seed", "reasoning_effort")
_OVER_A_LIMIT = {"less_than_equal": "le", "string_too_long": "max_length", "too_long": "max_length"}


class Input(Model):
    """Refuses unknown fields, takes null for "not given", and holds only storable text."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
    _keeps_nulls: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if len(data) > _MAX_FIELDS:  # Each unknown one would get an error of its own.
            raise LimitExceeded(f"An object has {len(data):,} fields, far more than are known.")
        prepared = {}
        for key, value in data.items():
            if value is not None or cls._keeps_nulls:
                field = excerpt(str(key))
                prepared[field] = cls._prepare_field(field, value)
        return prepared

    @classmethod
    def _prepare_field(cls, field: str, value: Any) -> Any:
        if not isinstance(value, BaseModel) and checked(value, field) != value:
            raise Invalid(
                f"{field} holds NUL or half a surrogate pair, which cannot be stored.",
                code="unstorable_text",
                field=field,
            )
        return value


class Page(Model, Generic[T]):
    data: list[T]
    next_cursor: str | None = Field(None, description="Pass as `cursor`; null on the last page.")


class Paging(Model):
    limit: int = Field(50, ge=1, le=limits.PAGE_SIZE)
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")

    def after(self, pattern: str) -> str | None:
        """The cursor. It is refused unless it matches `pattern`, as this list's cursors do."""
        if self.cursor and not re.fullmatch(pattern, self.cursor):
            raise Invalid("cursor is not one that this list gave.", field="cursor")
        return self.cursor or None

    def page(self, entries: list[T], cursor_of: Callable[[T], str]) -> Page[T]:
        """A page of `entries`. Fetch `limit` + 1 of them, which shows whether more follow."""
        data = entries[: self.limit]
        more = len(entries) > self.limit
        return Page(data=data, next_cursor=cursor_of(data[-1]) if more else None)


async def all_pages(fetch: Callable[[Paging], Awaitable[Page[T]]]) -> list[T]:
    found: list[T] = []
    paging = Paging(limit=limits.PAGE_SIZE)
    while True:
        page = await fetch(paging)
        found += page.data
        if page.next_cursor is None:
            return found
        paging.cursor = page.next_cursor


def refuse_unknown_filters(query: BaseModel, *groups: str) -> None:
    """Beside its own fields, a query takes only `<group>.<key>`, such as `metadata.branch`."""
    for name in map(excerpt, query.model_extra or ()):
        if not name.startswith(tuple(f"{group}." for group in groups)):
            known = ", ".join([*type(query).model_fields, *(f"{one}.<key>" for one in groups)])
            raise Invalid(f"{name} is not a parameter of this route. It takes {known}.", field=name)


def filters_under(query: BaseModel, group: str) -> dict[str, str]:
    """A query's `<group>.<key>` parameters, by key."""
    prefix, extra = f"{group}.", (query.model_extra or {}).items()
    return {name[len(prefix) :]: str(value) for name, value in extra if name.startswith(prefix)}


def suggestion(word: str, known: Iterable[str]) -> str:
    """A closing " Did you mean …?", or nothing."""
    close = get_close_matches(excerpt(word).lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def explain(error: Mapping[str, Any]) -> Invalid:
    """One of pydantic's errors, in plain words."""
    # Square brackets mark a member of a union, which is not part of the field's path.
    location = [str(step) for step in error["loc"] if not str(step).startswith("[")]
    field = ".".join(location)
    kind, subject = error["type"], field or "The input"
    if kind in _OVER_A_LIMIT:
        limit = error["ctx"][_OVER_A_LIMIT[kind]]
        unit = {"string_too_long": " characters", "too_long": " entries"}.get(kind, "")
        return LimitExceeded(f"{subject} is over the limit of {limit:,.0f}{unit}.", field=field)
    if kind == "extra_forbidden":
        return UnknownField(f"{subject} is not a known field.{_hint(error['loc'])}", location)
    if kind in _FAULTS:
        message = f"{subject} {_FAULTS[kind].format_map(error.get('ctx', {}))}."
    elif kind == "string_pattern_mismatch":
        message = f"{subject} {_PATTERN_FAULTS.get(error['ctx']['pattern'], 'has the wrong form')}."
    else:
        message = f"{subject}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
    return Invalid(message, field=field or None)


def _hint(location: Sequence[Any]) -> str:
    key = str(location[-1])
    if key in _SAMPLING and "params" not in location:
        return " A sampling parameter goes in params."
    return " Fields are in lower case." if key != key.lower() else ""


M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], data: Any) -> M:
    """`data` as `model`, or an `Invalid` for its first fault."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better clue.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise explain(faults[0]) from None
