"""Items: what is graded."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    GetPydanticSchema,
    ModelWrapValidatorHandler,
    PrivateAttr,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from gradewell.core import limits
from gradewell.core.conversations import is_system_prompt, whole_fields
from gradewell.core.image_parts import IMAGE_FIELDS, images_as_text, is_content, item_sources
from gradewell.core.images import check_images
from gradewell.core.media import refuse_media
from gradewell.core.messages import read_messages
from gradewell.core.outcomes import Notice
from gradewell.core.text import as_text, check_length, checked
from gradewell.core.verdicts import Mode
from gradewell.schemas.base import Input, ShortText


def either(expected: str) -> GetPydanticSchema:
    """Gives a union one error that says what is `expected`, not one for each member."""

    def build(source: Any, handler: Any) -> Any:
        return core_schema.custom_error_schema(
            handler(source), "wrong_type", custom_error_message=f"must be {expected}"
        )

    return GetPydanticSchema(build)


Content = Annotated[
    str | bool | int | float | dict[str, Any] | list[Any],
    either("text or another JSON value"),
    Field(
        description="Text. Any other JSON value reaches the judge as JSON text, but a response's "
        "image parts reach it as images."
    ),
]
Instruction = Annotated[
    str | Annotated[list[dict[str, Any]], Field(min_length=1)],
    either("text, or a list of chat messages"),
]
Context = Annotated[str | list[Any], either("text, or a list of passages")]
RubricForm = Annotated[
    str | dict[str, Any],
    either("a stored name, text or an object"),
    Field(
        description="A stored name (`helpfulness`, `helpfulness@3`), text, or an object with "
        "`criteria` and `levels`, `labels`, `checklist`, `parts` or the Prometheus keys."
    ),
]
ItemId = Annotated[
    ShortText | int, either(f"a whole number, or text of up to {limits.NAME_CHARS} characters")
]
Tools = Annotated[str | list[Any] | dict[str, Any], either("a list of tool definitions, or text")]
ToolCalls = Annotated[
    str | list[Any] | dict[str, Any], either("a list of tool calls, or of tools' names")
]
Ids = Annotated[
    str | int | list[str | int] | dict[str, int | float],
    either("a list of ids, or an object that gives each id's relevance"),
]
_Scores = int | float | str | list[int | float | str]
HumanScore = Annotated[
    _Scores | dict[str, _Scores | None],
    either("a score or a label, a list of them, or an object with those for each rubric"),
]
Winner = Literal["A", "B", "tie"]
HumanWinner = Annotated[
    Winner | list[Winner] | dict[str, Winner | list[Winner] | None],
    either("A, B or tie, a list of them, or an object with those for each rubric"),
]

_GRADED_FIELDS = (
    "instruction",
    "response",
    "response_a",
    "response_b",
    "reference_answer",
    "context",
    "context_a",
    "context_b",
    "tools",
)
_SYSTEM_PROMPT = Notice.model_construct(
    code="system_prompt",
    message="system holds a prompt and not a system's name, so it became the first message.",
)


def _with_system_prompt(item: dict[str, Any]) -> dict[str, Any] | None:
    """The item with `system` as its first message, if Anthropic's or ShareGPT's was meant."""
    system, messages = item.get("system"), item.get("instruction")
    if not isinstance(messages, list) or not messages or not is_system_prompt(system):
        return None
    if isinstance(system, str) and len(system) <= limits.NAME_CHARS and not whole_fields(item):
        return None
    rest = {name: value for name, value in item.items() if name != "system"}
    return rest | {"instruction": [{"role": "system", "content": system}, *messages]}


class BaseItem(Input):
    mode: ClassVar[Mode]

    id: ItemId | None = Field(None, description="Your own id, returned as `item_id`.")
    instruction: Instruction | None = Field(
        None,
        description="Text, or chat messages as OpenAI, Anthropic or ShareGPT spell them. Messages "
        "with no response are graded as a whole conversation. An image is a content part with a "
        "`data:` URL or base64.",
    )
    reference_answer: Content | None = None
    context: Context | None = None
    tools: Tools | None = Field(None, description="The tools that the assistant could call.")
    expected_tool_calls: ToolCalls | None = Field(
        None, description="For the metric `tool_calls`. Never shown to a judge."
    )
    expected_ids: Ids | None = Field(
        None, description="For the metric `retrieval`: the passages that should be found."
    )
    retrieved_ids: Ids | None = Field(
        None, description="Those that were found, best first. Default: the ids in `context`."
    )
    rubric: RubricForm | None = None
    fields: dict[str, Any] = Field(default_factory=dict, description="Values for templates.")
    metadata: dict[str, Any] = Field(
        default_factory=dict,
        max_length=limits.METADATA_KEYS,
        description="Stored and filterable; never shown to a judge.",
    )

    _warnings: tuple[Notice, ...] = PrivateAttr(())

    @classmethod
    def _prepare_field(cls, field: str, value: Any) -> Any:
        if field not in ITEM_FIELDS[cls.mode]:
            return super()._prepare_field(field, value)
        is_container = isinstance(value, dict | list)
        takes_images = is_container and field in IMAGE_FIELDS
        value = checked(value, field, any_length=takes_images)
        text = images_as_text(value, lambda _: "") if takes_images else value
        if isinstance(text, dict | list):
            check_length(len(as_text(text)), field)
        if field in _GRADED_FIELDS:
            refuse_media(text, field)
        return value

    @model_validator(mode="wrap")
    @classmethod
    def _note_changes(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        if is_content(data.get("instruction")):
            data = data | {"instruction": [{"role": "user", "content": data["instruction"]}]}
        moved = _with_system_prompt(data)
        item = handler(data := moved or data)
        if item_sources(vars(item)):
            check_images(vars(item))
        if moved:
            item._warnings = (_SYSTEM_PROMPT,)
        changed = [
            field
            for field in ITEM_FIELDS[cls.mode]
            if data.get(field) is not None and getattr(item, field) != data[field]
        ]
        if changed:
            message = (
                f"NUL or half a surrogate pair in {', '.join(changed)} cannot be stored, "
                "and was replaced with U+FFFD."
            )
            item._warnings += (Notice(code="text_replaced", message=message),)
        return item

    @field_validator("instruction", mode="before")
    @classmethod
    def _are_chat_messages(cls, instruction: Any) -> Any:
        messages = instruction if isinstance(instruction, list) else []
        # Any role will do before a response. A whole conversation is read when it is planned.
        if not all(isinstance(one, dict) and isinstance(one.get("role"), str) for one in messages):
            read_messages(messages, "instruction")
        return instruction

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self._warnings

    def values(self) -> dict[str, Any]:
        """The item's fields that were given, without the options that share its request body."""
        given = self.model_fields_set
        return {field: getattr(self, field) for field in ITEM_FIELDS[self.mode] if field in given}


class AbsoluteItem(BaseItem):
    mode: ClassVar[Mode] = "absolute"

    response: Content | None = Field(
        None, description="Required with a rubric, but for a whole conversation."
    )
    system: ShortText | None = Field(None, description="Who wrote the response.")
    human_score: HumanScore | None = None


class RelativeItem(BaseItem):
    mode: ClassVar[Mode] = "relative"

    response_a: Content | None = Field(None, description="Required with a rubric.")
    response_b: Content | None = Field(None, description="Required with a rubric.")
    context_a: Context | None = Field(None, description="Context that only response A was given.")
    context_b: Context | None = Field(None, description="Context that only response B was given.")
    system_a: ShortText | None = None
    system_b: ShortText | None = None
    human_winner: HumanWinner | None = None


Item = AbsoluteItem | RelativeItem


def mode_of(item: Any) -> Mode:
    """The mode that an item's fields suggest, before it is validated."""
    fields = item if isinstance(item, dict) else {}
    is_pair = fields.get("response_a") is not None or fields.get("response_b") is not None
    return "relative" if is_pair else "absolute"


JUDGED_FIELDS: dict[Mode, tuple[str, ...]] = {
    "absolute": ("instruction", "response"),
    "relative": ("instruction", "response_a", "response_b"),
}
"""The fields that are required with a rubric. A metric requires only those that it reads."""


def required_fields(item: Mapping[str, Any], mode: Mode) -> tuple[str, ...]:
    """`JUDGED_FIELDS`, less those that whole conversations do without."""
    whole = whole_fields(item)
    return whole if len(whole) == (1 if mode == "absolute" else 2) else JUDGED_FIELDS[mode]


ITEM_FIELDS: dict[Mode, tuple[str, ...]] = {
    "absolute": tuple(AbsoluteItem.model_fields),
    "relative": tuple(RelativeItem.model_fields),
}
ALL_ITEM_FIELDS = tuple(AbsoluteItem.model_fields | RelativeItem.model_fields)
