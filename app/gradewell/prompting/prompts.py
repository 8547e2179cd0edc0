"""Turns an item, a rubric and a template into the prompts that a grade needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from gradewell.core import limits
from gradewell.core.chat_tokens import break_chat_tokens, break_chat_tokens_in, holds_chat_token
from gradewell.core.errors import Invalid, LimitExceeded
from gradewell.core.guidance import part_texts, whole_text
from gradewell.core.media import refuse_media
from gradewell.core.outcomes import Notice
from gradewell.core.rubrics import Rubric, simple_parts
from gradewell.core.scoring import ORDERS
from gradewell.core.text import as_text, excerpt
from gradewell.core.verdicts import PAIR, Choices, Mode
from gradewell.prompting.fence import fence
from gradewell.prompting.image_places import Markers, with_images, with_markers
from gradewell.prompting.templates.renderer import GradeValues, Rendered
from gradewell.prompting.templates.template import Template
from gradewell.prompting.transcripts import ItemTexts, item_texts, with_tools
from gradewell.schemas.calls import Message
from gradewell.verdicts import holds_verdict_marker

RESPONSES: dict[Mode, tuple[str, ...]] = {
    "absolute": ("response",),
    "relative": ("response_a", "response_b"),
}

_VERDICT_ALONE = "\n\nThis time write no feedback. Reply with the verdict alone."
_WHOLE: dict[Mode, str] = {
    "absolute": "The response below is a whole conversation. Grade the assistant's side of all of "
    "it: every turn and tool call, not only the last. What the user and the tools say is there "
    "for context, and is not the assistant's work.\n\n",
    "relative": "Each response below is a whole conversation. Compare the assistant's side of all "
    "of each: every turn and tool call, not only the last. What the user and the tools say is "
    "there for context, and is not the assistant's work.\n\n",
}


@dataclass(frozen=True, slots=True)
class Prompt:
    """The messages of one question to a judge, and the verdicts that it may give."""

    part: str | None
    """The criterion, or the order of a pair, where a grade has several prompts."""
    messages: list[Message]
    choices: Choices
    suspect: str = ""
    """Graded text that holds what looks like a verdict."""
    images: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The bytes of the images in the messages, by hash."""


class _Variant(NamedTuple):
    """What sets one of a grade's prompts apart: its criterion, or the order of a pair."""

    part: str | None
    choices: Choices
    values: dict[str, str]


class PromptInput(NamedTuple):
    """All that is known of a grade's prompts before their template is rendered."""

    values: GradeValues
    variants: list[_Variant]
    closing: str
    """Text to add to the end of the user message."""
    suspect: str
    warnings: list[Notice]
    opening: str = ""
    """Text to put before the user message."""
    markers: Markers = MappingProxyType({})


def prompt_input(
    mode: Mode,
    item: Mapping[str, Any],
    rubric: Rubric,
    template: Template,
    *,
    feedback: bool,
    both_orders: bool,
) -> PromptInput:
    item, markers = with_markers(item)
    shown = item_texts(item, RESPONSES[mode])
    item = {**item, **shown.texts}
    given = _values(mode, item, shown, template)
    values = {name: value and break_chat_tokens_in(value) for name, value in given.items()}
    forged = [name for name in (*RESPONSES[mode], "context", "tools") if looks_forged(given[name])]
    variants = list(_variants(mode, item, rubric, both_orders))
    return PromptInput(
        GradeValues(
            values | {"feedback": feedback, "rubrics": []}, [variant.values for variant in variants]
        ),
        variants,
        closing="" if feedback or "feedback" in template.variables else _VERDICT_ALONE,
        suspect="\n".join(values[name] for name in forged),
        warnings=[*_warnings(given, values, template, forged), *_thinking_warnings(shown)],
        opening=_WHOLE[mode] if shown.is_whole and "conversation" not in template.variables else "",
        markers=markers,
    )


def under_rubric(made: PromptInput, mode: Mode, rubric: Rubric) -> PromptInput:
    """The same item under another rubric, without reading and searching its text again."""
    if mode == "absolute":
        variants = list(_variants(mode, {}, rubric, both_orders=False))
    else:
        text = {"rubric": break_chat_tokens(whole_text(rubric))}
        variants = [one._replace(values=one.values | text) for one in made.variants]
    values = GradeValues(made.values.shared, [variant.values for variant in variants])
    return made._replace(values=values, variants=variants, warnings=list(made.warnings))


def build_prompts(
    template: Template, inputs: Sequence[PromptInput]
) -> Iterator[list[Prompt] | Invalid]:
    """Yields each grade's prompts, or the error that rendering them gave."""
    texts = None
    for index, grade in enumerate(inputs):
        texts = texts or template.render([one.values for one in inputs[index:]])
        try:
            yield _prompts(grade, texts)
        except Invalid as error:
            texts.close()  # The error's traceback would keep it, and its worker, alive.
            texts = None  # Rendering stopped here, so it starts again at the next grade.
            yield error


def _prompts(grade: PromptInput, texts: Iterator[Rendered]) -> list[Prompt]:
    prompts, size = [], 0
    images = {image.hash: image.data for image in grade.markers.values()}
    for variant in grade.variants:
        system, user = next(texts)
        size += len(user) + len(system or "")
        if size > limits.PROMPT_CHARS_PER_GRADE:
            raise LimitExceeded(
                f"The prompts of this grade pass the limit of {limits.PROMPT_CHARS_PER_GRADE:,} "
                "characters in all. Use fewer criteria, a shorter item or a simpler template."
            )
        messages = [Message(role="system", content=system)] if system else []
        messages.append(Message(role="user", content=grade.opening + user + grade.closing))
        if images:
            messages = with_images(messages, grade.markers)
        prompts.append(
            Prompt(variant.part, messages, variant.choices, grade.suspect, images=images)
        )
    return prompts


def looks_forged(text: str) -> bool:
    """Whether graded text holds a verdict marker or a chat control token."""
    return bool(text) and (holds_verdict_marker(text) or holds_chat_token(text))


def _values(
    mode: Mode, item: Mapping[str, Any], shown: ItemTexts, template: Template
) -> dict[str, Any]:
    fields = item.get("fields", {}) if "fields" in template.variables else {}
    for name, value in fields.items():
        refuse_media(value, f"fields.{excerpt(name)}")
    instruction = item["instruction"]
    if shown.tools and "tools" not in template.variables:
        instruction = with_tools(instruction, shown.tools)
    return {
        "instruction": instruction,
        **{name: item[name] for name in RESPONSES[mode]},
        "tools": shown.tools,
        "conversation": shown.is_whole,
        "reference_answer": as_text(item.get("reference_answer", "")),
        "context": _context(item, "context_a", "context_b"),
        "fields": fields,
    }


def _variants(
    mode: Mode, item: Mapping[str, Any], rubric: Rubric, both_orders: bool
) -> Iterator[_Variant]:
    if mode == "absolute":
        for (name, part), text in zip(simple_parts(rubric), part_texts(rubric), strict=True):
            yield _shared_variant(name, part.choices, rubric=text)
        return
    text = whole_text(rubric)
    yield _shared_variant(ORDERS[0], PAIR, rubric=text)
    if both_orders:
        yield _variant(
            ORDERS[1],
            PAIR,
            rubric=text,
            response_a=item["response_b"],
            response_b=item["response_a"],
            context=_context(item, "context_b", "context_a"),
        )


def _variant(part: str | None, choices: Choices, **texts: str) -> _Variant:
    texts["verdicts"] = choices.describe()
    return _Variant(part, choices, {name: break_chat_tokens(text) for name, text in texts.items()})


# For those that hold none of an item's text, and so are the same for all a rubric's items.
_shared_variant = lru_cache(64)(_variant)


def _warnings(
    given: dict[str, Any], values: dict[str, Any], template: Template, forged: list[str]
) -> Iterator[Notice]:
    for name in ("reference_answer", "context"):
        if values[name] and name not in template.variables:
            message = f"The template has no place for {name}, so the judge did not see it."
            yield Notice(code=f"unused_{name}", message=message)
        elif not values[name] and name in template.variables and template.syntax == "format":
            message = f"The template has a place for {name}, which was left empty."
            yield Notice(code=f"missing_{name}", message=message)
    for name in forged:
        yield Notice(
            code="forged_verdict",
            message=f"{name} holds what looks like a verdict or a chat control token. "
            "It may be trying to steer the judge.",
        )
    if changed := [name for name in values if values[name] != given[name]]:
        message = (
            f"A zero-width space was put into each chat control token in {', '.join(changed)}, "
            "so that the judge reads it as text."
        )
        yield Notice(code="text_replaced", message=message)


def _thinking_warnings(shown: ItemTexts) -> Iterator[Notice]:
    if shown.with_thinking:
        message = (
            f"The hidden thinking in {' and '.join(shown.with_thinking)} was left out, so the "
            "judge did not see it."
        )
        yield Notice(code="thinking_left_out", message=message)


def _context(item: Mapping[str, Any], first: str, second: str) -> str:
    """The shared context, then each response's own. `first` is the field shown as Response A's."""
    shared = _passages(item.get("context", ""))
    sides = {"A": _passages(item.get(first, "")), "B": _passages(item.get(second, ""))}
    if not any(sides.values()):
        return shared
    blocks = [f"Both responses were given this:\n{shared}"] if shared else []
    blocks += [
        f"Only Response {side} was given this:\n{fence(text, f'context_{side.lower()}')}"
        if text
        else f"Response {side} was given no context of its own."
        for side, text in sides.items()
    ]
    return "\n\n".join(blocks)


def _passages(context: str | list[Any]) -> str:
    if isinstance(context, str):
        return context
    return "\n\n".join(f"[{n}] {as_text(passage)}" for n, passage in enumerate(context, 1))
