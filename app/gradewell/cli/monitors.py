"""`gradewell monitors`: lists, creates, changes, pauses and deletes monitors."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gradewell.cli.arguments import Cap, JudgeName, TemplateName, metadata_argument, named_rubrics
from gradewell.cli.causes import MaxScore, OneRubric, Refresh, show_causes
from gradewell.cli.output import AsJson, show, show_json, show_table
from gradewell.cli.service import ApiKey, Url, connect
from gradewell.core.errors import Invalid
from gradewell.core.text import as_text, dollars

if TYPE_CHECKING:
    from gradewell.schemas.monitors import Monitor

app = typer.Typer(no_args_is_help=True, help="Grade a sample of an app's traffic.")

Name = Annotated[str, typer.Argument(help="The monitor's name.")]
_RUBRIC = typer.Option(help="A stored name, a file, or NAME=TEXT; may be repeated.")
Match = Annotated[
    list[str] | None,
    typer.Option(metavar="ATTRIBUTE=VALUE", help="What a span must have; may be repeated."),
]
Sample = Annotated[float | None, typer.Option(help="The share of traces to grade, from 0 to 1.")]
OneCall = Annotated[
    bool | None, typer.Option("--one-call/--no-one-call", help="Ask for all verdicts in one call.")
]
Budget = Annotated[float | None, typer.Option(help="The budget for each day in UTC.")]
Below = Annotated[float | None, typer.Option(help="Alert when the mean is surely below this.")]
AlertRubric = Annotated[str | None, typer.Option(help="Which of several rubrics to watch.")]
Window = Annotated[
    float | None,
    typer.Option(help="How far back to look, at least; further at low volume. 60 at first."),
]
Webhook = Annotated[str | None, typer.Option(help="A configured webhook to send alerts to.")]


@app.command("list")
def list_monitors(as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """List the monitors, with their counts."""
    with connect(url, api_key) as client:
        found = list(client.list_monitors())
    if as_json:
        show_json(found)
    elif found:
        headings = ("name", "status", "sample", "seen", "picked", "unreadable", "over budget")
        show_table((*headings, "spent today"), map(_row, found))
    else:
        show("There are no monitors. Make one with: gradewell monitors create")


@app.command()
def create(
    name: Name,
    rubric: Annotated[list[str], _RUBRIC],
    match: Match = None,
    sample: Sample = None,
    judge: JudgeName = None,
    template: TemplateName = None,
    one_call: OneCall = None,
    max_cost_usd_per_day: Budget = None,
    alert_below: Below = None,
    alert_rubric: AlertRubric = None,
    alert_window_minutes: Window = None,
    alert_webhook: Webhook = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Grade a sample of the spans that match, from now on."""
    options = _given(
        rubrics=named_rubrics(rubric),
        match=metadata_argument(match),
        sample=sample,
        judge=judge,
        template=template,
        one_call=one_call,
        max_cost_usd_per_day=max_cost_usd_per_day,
        alert=_alert(alert_below, alert_rubric, alert_window_minutes, alert_webhook),
    )
    with connect(url, api_key) as client:
        _show(client.create_monitor(name, **options), as_json=as_json)


@app.command("show")
def show_monitor(
    name: Name, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None
) -> None:
    """Show a monitor's settings, counts and alerts."""
    with connect(url, api_key) as client:
        _show(client.get_monitor(name), as_json=as_json)


@app.command()
def change(
    name: Name,
    rubric: Annotated[list[str] | None, _RUBRIC] = None,
    match: Match = None,
    sample: Sample = None,
    judge: JudgeName = None,
    template: TemplateName = None,
    one_call: OneCall = None,
    max_cost_usd_per_day: Budget = None,
    alert_below: Below = None,
    alert_rubric: AlertRubric = None,
    alert_window_minutes: Window = None,
    alert_webhook: Webhook = None,
    remove: Annotated[
        list[str] | None,
        typer.Option(help="One of alert, budget, match and template; may be repeated."),
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Change what is given, and leave the rest. --rubric and --match replace all earlier ones."""
    changes = _given(
        rubrics=named_rubrics(rubric or []),
        match=metadata_argument(match),
        sample=sample,
        judge=judge,
        template=template,
        one_call=one_call,
        max_cost_usd_per_day=max_cost_usd_per_day,
        alert=_alert(alert_below, alert_rubric, alert_window_minutes, alert_webhook),
    )
    for word in set(remove or ()):
        if word not in ("alert", "budget", "match", "template"):
            raise Invalid("--remove takes alert, budget, match or template.")
        if (field := "max_cost_usd_per_day" if word == "budget" else word) in changes:
            raise Invalid(f"The {word} is both given and removed. Choose one.")
        changes[field] = {} if word == "match" else None
    if not changes:
        raise Invalid("Give something to change, such as --sample 0.1.")
    with connect(url, api_key) as client:
        if changes.get("alert") and (earlier := client.get_monitor(name).alert):
            changes["alert"] = earlier.model_dump() | changes["alert"]
        _show(client.change_monitor(name, **changes), as_json=as_json)


@app.command()
def pause(name: Name, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """Pick no more spans. Grades that are waiting are still made."""
    with connect(url, api_key) as client:
        _show(client.pause_monitor(name), as_json=as_json)


@app.command()
def resume(name: Name, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """Pick spans again."""
    with connect(url, api_key) as client:
        _show(client.resume_monitor(name), as_json=as_json)


@app.command()
def delete(name: Name, url: Url = None, api_key: ApiKey = None) -> None:
    """Delete a monitor. Its finished grades stay."""
    with connect(url, api_key) as client:
        client.delete_monitor(name)
    show(f"Deleted {name}. Its finished grades stay.")


@app.command()
def causes(
    name: Name,
    rubric: OneRubric = None,
    max_score: MaxScore = None,
    judge: JudgeName = None,
    max_cost_usd: Cap = None,
    refresh: Refresh = False,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Have a judge name the causes of its newest low grades, and count them."""
    options = _given(rubric=rubric, max_score=max_score, judge=judge, max_cost_usd=max_cost_usd)
    with connect(url, api_key, work=True) as client:
        found = client.find_monitor_causes(name, refresh=refresh, **options)
    show_causes(found, as_json=as_json)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, {})}


def _alert(
    below: float | None, rubric: str | None, window_minutes: float | None, webhook: str | None
) -> dict[str, Any]:
    return _given(below=below, rubric=rubric, window_minutes=window_minutes, webhook=webhook)


def _status(monitor: "Monitor") -> str:
    return "paused" if monitor.paused else "alerting" if monitor.alerts else "active"


def _row(monitor: "Monitor") -> list[str]:
    counts = (f"{count:,}" for _, count in monitor.counts)
    spent, budget = dollars(monitor.cost_usd_today), monitor.max_cost_usd_per_day
    spent += "" if budget is None else f" of {dollars(budget)}"
    return [monitor.name, _status(monitor), f"{100 * monitor.sample:g}%", *counts, spent]


def _show(monitor: "Monitor", *, as_json: bool) -> None:
    if as_json:
        show_json(monitor)
        return
    _, status, sample, seen, picked, unreadable, over_budget, spent = _row(monitor)
    match = ", ".join(f"{key}={as_text(value)}" for key, value in monitor.match.items())
    show(f"{monitor.name} is {status}.")
    show(f"Matches: {match or 'every model call and agent run'}, at a sample of {sample}")
    show(f"Rubrics: {', '.join(monitor.rubrics)}, by the judge {monitor.judge}")
    show(f"Spans: {seen} seen, {picked} picked, {unreadable} unreadable, {over_budget} over budget")
    show(f"Spent today: {spent}, with {monitor.pending:,} grades waiting")
    if alert := monitor.alert:
        window = f"{alert.window_minutes:g} minutes (longer at low volume)"
        rule = f"{alert.rubric} below {alert.below:g} within {window}"
        show(f"Alert: {rule}{f', to {alert.webhook}' if alert.webhook else ''}")
    for line in filter(None, (monitor.problem, *(one.text for one in monitor.alerts))):
        show(line)
