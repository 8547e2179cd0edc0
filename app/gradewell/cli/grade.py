"""`gradewell grade`: scores one response, or compares two."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from gradewell.cli.arguments import (
    BothOrders,
    Cache,
    Context,
    Feedback,
    JudgeName,
    ReferenceAnswer,
    Rubric,
    Samples,
    TemplateName,
    context_argument,
    rubric_argument,
)
from gradewell.cli.output import AsJson, show, show_json, show_warnings, verdict_line, wrapped
from gradewell.cli.service import ApiKey, Url, connect
from gradewell.core.errors import Invalid

_MESSAGE_KEYS = ("messages", "conversations", "conversation", "input", "instruction")


def grade(
    rubric: Rubric,
    instruction: Annotated[
        str | None, typer.Option("--instruction", "-i", help="What was asked.")
    ] = None,
    conversation: Annotated[
        str | None,
        typer.Option(
            "--conversation",
            "-c",
            metavar="FILE",
            help="Messages as JSON, in place of an instruction; - reads standard input. "
            "With no response, all of it is graded.",
        ),
    ] = None,
    response: Annotated[
        str | None, typer.Option("--response", "-r", help="What to score; - reads standard input.")
    ] = None,
    response_a: Annotated[
        str | None, typer.Option("--response-a", "-a", help="To compare.")
    ] = None,
    response_b: Annotated[
        str | None, typer.Option("--response-b", "-b", help="To compare.")
    ] = None,
    image: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="An image in the instruction; may be repeated."),
    ] = None,
    response_image: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="An image in the response; may be repeated."),
    ] = None,
    reference_answer: ReferenceAnswer = None,
    context: Context = None,
    template: TemplateName = None,
    judge: JudgeName = None,
    samples: Samples = 1,
    feedback: Feedback = True,
    both_orders: BothOrders = True,
    cache: Cache = True,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Score one response or a whole conversation, or compare two responses."""
    if (instruction is None) == (conversation is None):
        raise Invalid("Give either --instruction, or --conversation with a file of messages.")
    if conversation == response == "-":
        raise Invalid("Only one of --conversation and --response can read standard input.")
    is_pair = response_a is not None or response_b is not None
    if response_image and response is None:
        response = ""
    if conversation is None and response is None and not is_pair:
        asked = {"instruction": _messages_in(instruction)}
    else:
        asked = {"instruction": instruction} if conversation is None else _read(conversation)
    if not is_pair and (response is not None or isinstance(asked["instruction"], list)):
        responses = {"response": _stdin() if response == "-" else response}
    elif response is None and response_a is not None and response_b is not None:
        responses = {"response_a": response_a, "response_b": response_b}
    else:
        raise Invalid("Give --response to score one, or --response-a and --response-b to compare.")
    body: dict[str, Any] = {
        **asked,
        **responses,
        "reference_answer": reference_answer,
        "context": context_argument(context),
        "rubric": rubric_argument(rubric),
        "template": template,
        "judge": judge,
        "samples": samples,
        "feedback": feedback,
        "both_orders": both_orders,
        "cache": cache,
    }
    for field, files in (("instruction", image), ("response", response_image)):
        if files:
            body[field] = _with_images(field, body[field], files)
    with connect(url, api_key) as client:
        result = (client.grade_relative if is_pair else client.grade_absolute)(**body)
    if as_json:
        show_json(result)
        return
    show(verdict_line(result))
    if result.feedback:
        show(f"\n{wrapped(result.feedback)}")
    show_warnings(result.warnings)


def _with_images(field: str, value: Any, files: list[Path]) -> Any:
    from gradewell.client.images import image
    from gradewell.core.image_parts import sources_in
    from gradewell.core.image_placing import with_images

    try:
        return with_images(field, value, sources_in([image(file) for file in files]))
    except ValueError as error:
        raise Invalid(f"The images have no place, as {error}.") from None


def _messages_in(instruction: str | None) -> Any:
    """An instruction that is a conversation written as JSON, parsed. Any other stays text."""
    from gradewell.core.conversations import is_messages
    from gradewell.core.messages import parsed

    return messages if is_messages(messages := parsed(instruction)) else instruction


def _read(file: str) -> dict[str, Any]:
    """The item in a file that holds messages: a list, one on each line, or a request's body."""
    from gradewell.core.conversations import is_system_prompt

    try:
        text = _stdin() if file == "-" else Path(file).read_bytes()
        given = _json_or_lines(text)
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{file} is not JSON: {error}.") from None
    body = given if isinstance(given, dict) else {"messages": given}
    if not (messages := _messages_of(body)):
        raise Invalid(f"{file} must hold a list of messages, or an object with one in messages.")
    if any(map(_messages_of, messages)):
        raise Invalid(f"{file} holds several conversations. Grade them with gradewell batch.")
    system = body.get("system") if is_system_prompt(body.get("system")) else None
    system = system or body.get("instructions")
    first = [{"role": "system", "content": system}] if system else []
    return {"instruction": first + messages, "tools": body.get("tools")}


def _messages_of(body: Any) -> list[Any]:
    keys = _MESSAGE_KEYS if isinstance(body, dict) else ()
    return next((body[key] for key in keys if isinstance(body.get(key), list)), [])


def _json_or_lines(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return [json.loads(line) for line in error.doc.split("\n") if line.strip()]


def _stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("Standard input is not UTF-8.") from None
