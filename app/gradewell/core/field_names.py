"""The names that people give to the columns of an item."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from gradewell.core.labels import HUMAN_FIELDS

RUBRIC_PARTS = ("criteria", *(f"score{level}_description" for level in range(1, 6)))
GROUPS = ("fields", "metadata")
RESPONSE_FIELDS = ("response", "response_a", "response_b")
NAME_FIELDS = ("id", "system", "system_a", "system_b")
SHAPE_FIELDS = ("instruction_input", "chosen", "rejected")
"""What `columns` can name beside an item's fields. Reading a row turns them into those."""
SYSTEM_FIELDS = {"absolute": ("system",), "relative": ("system_a", "system_b")}

_RESPONSES = ("response", "output", "completion", "answer", "generation", "prediction")


def _pair_response_synonyms(letter: str, digit: int) -> str:
    stems = (*_RESPONSES, "candidate", "model_response", "model_output", "assistant")
    names = [f"{stem}_{end}" for stem in stems for end in (letter, digit)]
    return " ".join([*names, f"orig_response_{letter}"])


SYNONYMS = {
    "id": "item_id",
    "instruction": "prompt question input query messages conversation user_input user_prompt "
    "user_message instructions orig_instruction",
    "response": " ".join(_RESPONSES[1:]) + " reply actual_output model_output model_response "
    "model_answer generated_answer generated_text orig_response",
    "response_a": _pair_response_synonyms("a", 1),
    "response_b": _pair_response_synonyms("b", 2),
    "reference_answer": "reference expected ground_truth expected_output expected_answer "
    "expected_response reference_response reference_output gold gold_answer correct_answer "
    "ideal ideal_answer target orig_reference_answer",
    "context": "contexts passages retrieved_context retrieved_contexts retrieval_context "
    "relevant_context",
    "context_a": "contexts_a retrieved_context_a retrieved_contexts_a",
    "context_b": "contexts_b retrieved_context_b retrieved_contexts_b",
    "rubric": "score_rubric scoring_rubric grading_rubric",
    "system": "system_name",
    "system_a": "system_name_a",
    "system_b": "system_name_b",
    "human_score": "human_scores human_rating human_ratings human_label human_grade",
    "human_winner": "human_winners human_preference",
    "fields": "",
    "metadata": "",
} | {part: f"orig_{part}" for part in RUBRIC_PARTS}

AGENT_FIELDS = {
    "tools": "functions tool_definitions",
    "expected_tool_calls": "expected_tools reference_tool_calls",
    "expected_ids": "relevant_ids expected_doc_ids reference_context_ids",
    "retrieved_ids": "retrieved_context_ids retrieved_doc_ids",
}
"""With their other names. They count only in columns that no other field has taken."""

_PREFERENCE = re.compile(
    r"(?:response|answer|completion|output)?"
    r"(?:(?P<chosen>chosen|preferred|accepted)|(?P<rejected>reject(?:ed)?|(?:non|dis)preferred))"
    r"(?:response|answer|completion|output|text|messages|conversation)?"
)
_SEPARATORS = re.compile(r"[\s_\-.:*\ufeff\u200b]+")
_MODEL = re.compile(r"(?:model|llm|generator)(?:name|id|version)?([ab12]?)(?:name)?")
_MEDIA_COLUMN = re.compile(
    r"(?:input|output|source|question|prompt|response|reference|generated|decoded)?"
    r"(?:image|img|picture|photo|screenshot|audio|video)s?"
    r"(?:(?:file)?(?:path|name)|url|uri|link|file|data|bytes|base64|b64)?s?(?:[0-9]{1,2}|[ab])?"
)
_PADDING = " \t\r\n\xa0\u3000\ufeff\u200b"


def trim_header(header: str) -> str:
    return header.strip(_PADDING)


def normalize_header(header: str) -> str:
    """What is left of a header without its case and spacing."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", header[:200])).casefold()


def find_column(name: str, headers: Collection[str]) -> str | None:
    """The header spelt as `name`, or else the only one that differs in case or spacing."""
    for spelling in (name, trim_header(name)):
        if spelling in headers:
            return spelling
    wanted = normalize_header(name)
    alike = [header for header in headers if normalize_header(header) == wanted]
    return alike[0] if len(alike) == 1 else None


_AGENT = {
    normalize_header(name): field
    for field, others in AGENT_FIELDS.items()
    for name in (field, *others.split())
}
_FIELDS = {normalize_header(field): field for field in SYNONYMS}
_USUAL = _FIELDS | {
    normalize_header(name): field for field in SYNONYMS for name in SYNONYMS[field].split()
}


def exact_field(name: str) -> str | None:
    """The item field of exactly this name, which may be `fields.<key>` or `metadata.<key>`."""
    group, _, key = name.partition(".")
    return name if key and group in GROUPS else _FIELDS.get(normalize_header(name))


def usual_field(header: str) -> str | None:
    """The item field that a column of this name usually holds."""
    return _USUAL.get(normalize_header(header)) or exact_field(header)


def agent_field(header: str) -> str | None:
    return _AGENT.get(normalize_header(header))


def is_media_column(header: str) -> bool:
    return _MEDIA_COLUMN.fullmatch(normalize_header(header)) is not None


def preference_field(header: str) -> str | None:
    """`chosen` or `rejected`, for a column of preference data."""
    found = _PREFERENCE.fullmatch(normalize_header(header))
    return found and found.lastgroup


def verdict_field(header: str) -> str | None:
    """`human_score.<rubric>` or `human_winner.<rubric>`, for a column with such a name."""
    start, _, rubric = trim_header(header).partition(".")
    field = usual_field(start)
    # pandas tells repeated headers apart as `human_score.1`.
    is_named = field in HUMAN_FIELDS and rubric and not rubric.isdecimal()
    return f"{field}.{rubric}" if is_named else None


def likely_system(header: str) -> str | None:
    """The system field that a page proposes for a column such as `model`, for a person to check."""
    found = _MODEL.fullmatch(normalize_header(header))
    return found and {"": "system", "a": "system_a", "1": "system_a"}.get(found[1], "system_b")


def has_item_columns(headers: Iterable[str], columns: Mapping[str, str]) -> bool:
    """Whether there is an instruction and a response among `headers`, by name or by `columns`."""
    names = set(map(normalize_header, headers))
    names |= {
        normalize_header(name)
        for pair in columns.items()
        if names & _column_names(pair)
        for name in pair
    }
    fields = set(map(_USUAL.get, names))
    return "instruction" in fields and bool(fields & {"response", "response_a"})


def count_known_headers(headers: Iterable[str], columns: Mapping[str, str]) -> int:
    """How many of `headers` have a usual name or are named in `columns`."""
    asked = _column_names(name for entry in columns.items() for name in entry)
    return sum(
        name in _USUAL or name in asked or _PREFERENCE.fullmatch(name) is not None
        for name in set(map(normalize_header, headers))
        if name
    )


def _column_names(names: Iterable[str]) -> set[str]:
    """Normalised, and with the column in which each dotted path starts."""
    return {normalize_header(one) for name in names for one in (name, name.partition(".")[0])}


def as_name(field: str, value: Any) -> Any:
    """An id or a system that is a number. pandas makes floats of a column that has a blank."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return str(value) if type(value) is float or (type(value) is int and field != "id") else value
