"""`gradewell align`: finds guidance that brings a rubric's judge closer to people's labels."""

import signal
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gradewell.cli.arguments import Cap
from gradewell.cli.output import AsJson, show, show_json, wrapped
from gradewell.cli.service import ApiKey, Url, connect
from gradewell.core.errors import GradewellError
from gradewell.core.text import dollars

if TYPE_CHECKING:
    from gradewell.client import Client
    from gradewell.schemas.alignments import Alignment

_UNFINISHED = ("queued", "running", "paused")


def align(
    rubric: Annotated[str, typer.Argument(help="A stored rubric: NAME or NAME@VERSION.")],
    judge: Annotated[
        str | None, typer.Option(help="The judge to align. That of the labelled grades by default.")
    ] = None,
    writer: Annotated[
        str | None, typer.Option(help="The judge that writes the guidance. --judge by default.")
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="How many times the writer may try.")] = None,
    mode: Annotated[
        Literal["absolute", "relative"] | None,
        typer.Option(help="Which labels to use. The more numerous by default."),
    ] = None,
    max_cost_usd: Cap = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Learn guidance for a rubric from people's labels, test it, and save it as a draft."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options: dict[str, Any] = {"judge": judge, "writer": writer, "rounds": rounds, "mode": mode}
    with connect(url, api_key, work=True) as client:
        earlier = _unfinished(client, rubric, options)
        found = earlier and _carry_on(client, earlier, max_cost_usd)
        found = found or client.create_alignment(rubric, max_cost_usd=max_cost_usd, **options)
        found = _wait_or_pause(client, found)
    if as_json:
        show_json(found)
    if found.status != "completed":
        again = "\nRun the command again to carry on." if found.status == "paused" else ""
        message = f"The alignment is {found.status}. {found.status_reason or ''}{again}"
        raise GradewellError(message, code=found.status_code)
    if not as_json:
        show("\n".join(_result_lines(found)))


def _unfinished(client: "Client", rubric: str, options: dict[str, Any]) -> "Alignment | None":
    """The newest unfinished alignment of this version that has the options that were given."""
    stored = client.get_rubric(rubric)
    for one in client.list_alignments(stored):
        own = dict(one) | {"rounds": one.max_rounds}
        is_alike = all(given in (None, own[key]) for key, given in options.items())
        if is_alike and one.status in _UNFINISHED and one.rubric.version == stored.version:
            return one
    return None


def _carry_on(client: "Client", alignment: "Alignment", cap: float | None) -> "Alignment | None":
    """None if its judge has changed since, so that only a new alignment can finish."""
    if cap is not None:
        client.change_alignment(alignment.rubric, alignment, max_cost_usd=cap)
    try:
        client.resume_alignment(alignment.rubric, alignment)
    except GradewellError as error:
        if error.code != "judge_changed":
            raise
        return None
    show(f"Carrying on with alignment {alignment.id}.", stderr=True)
    return alignment


def _wait_or_pause(client: "Client", alignment: "Alignment") -> "Alignment":
    """Like a command's batch, it must spend nothing once the command has ended."""
    rubric = alignment.rubric
    try:
        found = client.wait_for_alignment(rubric, alignment, progress=_progress_printer())
    except KeyboardInterrupt:
        if client.get_alignment(rubric, alignment).status in _UNFINISHED:
            client.pause_alignment(rubric, alignment)
            show("\nPaused. Run the same command again to carry on.", stderr=True)
        raise typer.Exit(130) from None
    if found.resumes_at:
        client.pause_alignment(rubric, alignment)
    return found


def _progress_printer() -> Callable[["Alignment"], None]:
    shown: set[str] = set()

    def show_new(alignment: "Alignment") -> None:
        for line in _progress_lines(alignment):
            if line not in shown:
                shown.add(line)
                show(line, stderr=True)

    return show_new


def _progress_lines(alignment: "Alignment") -> Iterator[str]:
    split = alignment.split
    yield (
        f"Aligning the judge {alignment.judge}, with {alignment.writer} as the writer: "
        f"{split.learn:,} labelled items to learn from, {split.choose:,} to choose by and "
        f"{split.test:,} to test on."
    )
    if alignment.baseline is not None:
        yield f"As it is: {alignment.baseline:.0%} agreement on the items to choose by."
    for one in alignment.rounds:
        if one.error:
            yield f"Round {one.number}: {one.error.message}"
        elif one.agreement is not None:
            yield f"Round {one.number}: {one.agreement:.0%}, {'kept' if one.kept else 'no better'}."


def _result_lines(alignment: "Alignment") -> Iterator[str]:
    from gradewell.schemas.estimates import format_interval

    yield f"Exact agreement with people on {alignment.split.test:,} test items"
    for figure in ("before", "after", "gain") if alignment.version else ("before",):
        if estimate := getattr(alignment, figure):
            yield f"  {figure:8}{format_interval(estimate, percent=True, signed=figure == 'gain')}"
    yield from (f"Note: {note}" for note in alignment.notes)
    yield f"Cost: {dollars(alignment.usage.cost_usd)}."
    if alignment.version is None:
        yield "No guidance did better, so no version was saved."
        return
    name, version = alignment.rubric.name, alignment.version
    yield f"\nGuidance:\n{wrapped(alignment.guidance or '', '  ')}\n"
    outcome = "It helped" if alignment.improved else "The test does not show that it helped"
    yield f"{outcome}: {len(alignment.fixed):,} fixed, {len(alignment.broken):,} broken."
    yield f"It is saved as a draft. To use it: gradewell rubrics publish {name} {version}"
