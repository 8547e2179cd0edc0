"""`gradewell causes`: why a batch's grades are low."""

from typing import TYPE_CHECKING, Annotated

import typer

from gradewell.cli.arguments import BatchId, Cap, JudgeName
from gradewell.cli.output import AsJson, show, show_json, show_table
from gradewell.cli.service import ApiKey, Url, connect
from gradewell.core.errors import GradewellError
from gradewell.core.text import dollars

if TYPE_CHECKING:
    from gradewell.schemas.causes import Causes

OneRubric = Annotated[str | None, typer.Option(help="One of several. All by default.")]
MaxScore = Annotated[float | None, typer.Option(help="The highest score that is low.")]
Refresh = Annotated[bool, typer.Option("--refresh", help="Name the causes anew.")]


def causes(
    batch: BatchId,
    rubric: OneRubric = None,
    max_score: MaxScore = None,
    judge: JudgeName = None,
    max_cost_usd: Cap = None,
    refresh: Refresh = False,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Have a judge name the causes of a batch's low grades, and count them."""
    with connect(url, api_key, work=True) as client:
        found = client.find_causes(
            batch,
            rubric=rubric,
            max_score=max_score,
            judge=judge,
            max_cost_usd=max_cost_usd,
            refresh=refresh,
        )
    show_causes(found, as_json=as_json)


def show_causes(found: "Causes", *, as_json: bool) -> None:
    """Raises if the search has not completed."""
    counts = found.counts
    if as_json:
        show_json(found)
    elif not counts.total:
        show("No grade is low. To count higher scores as low, pass --max-score.")
    elif found.causes:
        rows = ((f"{one.count:,}", one.name, one.description) for one in found.causes)
        show_table(("grades", "cause", "description"), rows)
        failed = f", {counts.failed:,} failed" if counts.failed else ""
        cost = dollars(found.usage.cost_usd)
        show(f"{counts.graded:,} of {counts.total:,} low grades sorted{failed}. Cost: {cost}.")
    if found.status != "completed":
        raise GradewellError(f"It is {found.status}. {found.status_reason}", code=found.status_code)
