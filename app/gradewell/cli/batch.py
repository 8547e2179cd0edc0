"""`gradewell batch`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from gradewell.cli.grade import rubric_argument
from gradewell.cli.output import AsJson, show, show_json
from gradewell.cli.service import ApiKey, Url, connect
from gradewell.core.errors import Invalid
from gradewell.core.verdicts import Mode

Columns = Annotated[
    list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="Map a column; may be repeated.")
]
JudgeName = Annotated[str | None, typer.Option(help="A configured judge.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only check and estimate.")]
Cap = Annotated[float | None, typer.Option(help="Pause before spending more.")]

_FORMATS = ("jsonl", "csv", "xlsx")


def batch(
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, JSON, JSON Lines or xlsx."),
    ],
    rubric: Annotated[
        str | None, typer.Option(help="A stored name, text or file, for rows without their own.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help=".jsonl, .csv or .xlsx; FILE.graded.* by default.",
        ),
    ] = None,
    column: Columns = None,
    metric: Annotated[list[str] | None, typer.Option(help="A metric; may be repeated.")] = None,
    mode: Annotated[Mode | None, typer.Option(help="The columns decide by default.")] = None,
    judge: JudgeName = None,
    template: Annotated[str | None, typer.Option(help="A stored template.")] = None,
    samples: Annotated[int, typer.Option(help="Independent draws.")] = 1,
    feedback: Annotated[bool, typer.Option(help="Ask for feedback before the verdict.")] = True,
    both_orders: Annotated[bool, typer.Option(help="Compare in both orders.")] = True,
    cache: Annotated[bool, typer.Option(help="Reuse stored replies.")] = True,
    max_cost_usd: Cap = None,
    dry_run: DryRun = False,
    name: Annotated[str | None, typer.Option(help="The file's name by default.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Grade every row of a file. Stopped and run again, it carries on.

    Exits 0 if every row was graded, 1 if some failed, and 2 if the batch could not finish.
    """
    from gradewell.cli import batch_run, summary

    output = output_path(file, output)
    options: dict[str, Any] = {
        "mode": mode,
        "rubric": rubric and rubric_argument(rubric),
        "columns": column_mapping(column),
        "metrics": metric,
        "judge": judge,
        "template": template,
        "samples": samples,
        "feedback": feedback,
        "both_orders": both_orders,
        "cache": cache,
    }
    changeable: dict[str, Any] = {"name": name or file.name[:200], "max_cost_usd": max_cost_usd}
    with connect(url, api_key, work=not dry_run) as client:
        if dry_run:
            estimate = client.estimate_batch(file, **options, **changeable)
            (show_json if as_json else summary.show_estimate)(estimate)
            return
        done = batch_run.Run(client, file, options, url).finish(changeable, output)
        report = client.get_batch_report(done)
    if as_json:
        show_json({"batch": done, "report": report, "output": output})
    else:
        summary.show_report(done, report)
        show(f"\nResults: {output}\nBatch: {done.id}")
    raise typer.Exit(
        1 if done.counts.failed or any(m.failed for m in report.metrics.values()) else 0
    )


def output_path(file: Path, given: Path | None) -> Path:
    form = {".csv": "csv", ".tsv": "csv", ".xlsx": "xlsx"}.get(file.suffix.lower(), "jsonl")
    output = given or file.with_suffix(f".graded.{form}")
    if output.suffix[1:].lower() not in _FORMATS:
        raise Invalid("The output must end in .jsonl, .csv or .xlsx.")
    if output.resolve() == file.resolve():
        raise Invalid("The output is the input file. Name another.")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"The folder {output.parent} cannot be made: {error.strerror}.") from None
    return output


def column_mapping(given: list[str] | None) -> dict[str, str]:
    for entry in given or ():
        if "=" not in entry:
            raise Invalid(f"--column {entry}: write FIELD=COLUMN, such as response=model_output.")
    return dict(entry.split("=", 1) for entry in given or ())
