"""Grades an evaluation as a batch, and holds the report to its gates."""

import time
from pathlib import Path

from gradewell.cli import summary
from gradewell.cli.batch_run import Run
from gradewell.cli.output import show, show_json, show_table
from gradewell.cli.runs.file import Evaluation, junit_path, read_evaluation
from gradewell.cli.runs.gates import Figures, Finding, count_unseen, failures, own_limits
from gradewell.cli.runs.junit import write_junit
from gradewell.cli.service import connect
from gradewell.client import Batch, Client
from gradewell.core.errors import ConfigError, GradewellError
from gradewell.core.rubric_forms import read_rubric
from gradewell.core.rubrics import Composite
from gradewell.core.verdicts import PAIR


def evaluate(
    file: Path,
    junit: Path | None,
    url: str | None,
    key: str | None,
    *,
    dry_run: bool,
    as_json: bool,
) -> int:
    """The exit status."""
    started = time.monotonic()
    findings = [Finding("items graded", "error", "The run did not finish.")]
    try:
        junit = junit or junit_path(file)
        plan = read_evaluation(file)
        if url and plan.overlay.values:
            raise ConfigError(
                f"{file} defines {' and '.join(plan.overlay.values)}, which a service at --url "
                "cannot take. Put them in that service's configuration, and only name them here."
            )
        if dry_run:
            with connect(url, key, overlay=plan.overlay) as client:
                estimate = client.estimate_batch(plan.data, **plan.options, **plan.changeable)
            (show_json if as_json else summary.show_estimate)(estimate)
            return 0
        findings = _findings(plan, url, key, as_json)
    except GradewellError as error:
        findings = [Finding("items graded", "error", error.message)]
        raise
    finally:  # Whatever happened, an earlier run's file must not stand for this one.
        if junit and not dry_run:
            write_junit(junit, file.stem, findings, time.monotonic() - started)
    outcomes = {finding.outcome for finding in findings}
    return 2 if "error" in outcomes else int("failed" in outcomes)


def _findings(plan: Evaluation, url: str | None, key: str | None, as_json: bool) -> list[Finding]:
    with connect(url, key, work=True, overlay=plan.overlay) as client:
        baseline = plan.baseline
        if isinstance(baseline, Path):
            named = plan.changeable | {"name": f"Baseline {baseline.name[:150]}"}
            baseline = Run(client, baseline, plan.options, url).finish(named).id
        elif baseline:
            client.get_batch(baseline)  # One that is missing is found before anything is paid for.
        batch = Run(client, plan.data, plan.options, url).finish(plan.changeable, plan.output)
        comparison = client.compare(baseline, batch) if baseline else None
        report = Figures(**dict(client.get_batch_report(batch)), comparison=comparison)
        count_unseen(report, _verdicts(client, batch))
    findings = [failures(report, plan.max_failed), *own_limits(report)]
    findings += [gate.check(report) for gate in plan.gates]
    if as_json:
        gates = [finding._asdict() for finding in findings]
        show_json({"batch": batch, "report": report, "gates": gates, "output": plan.output})
    else:
        summary.show_report(batch, report)
        if comparison:
            show("")
            summary.show_comparison(comparison)
        show("")
        show_table(("gate", "result", ""), findings)
        show(f"\nResults: {plan.output}\nBatch: {batch.id}")
    return findings


def _verdicts(client: Client, batch: Batch) -> list[str]:
    """Those that the batch's rubric allows."""
    definition = client.get_setup(next(client.results(batch))).rubric
    if definition is None:
        return []
    if batch.mode == "relative":
        return list(map(str, PAIR.options))
    rubric = read_rubric(definition)
    return [] if isinstance(rubric, Composite) else list(map(str, rubric.choices.options))
