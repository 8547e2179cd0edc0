"""Grades an evaluation as a batch, and holds the report to its gates."""

import time
from pathlib import Path

from gradewell.cli import summary
from gradewell.cli.batch_run import Run
from gradewell.cli.output import show, show_json, show_table
from gradewell.cli.runs.file import Evaluation, read_evaluation
from gradewell.cli.runs.gates import Finding, failures
from gradewell.cli.runs.junit import write_junit
from gradewell.cli.service import connect
from gradewell.core.errors import ConfigError, GradewellError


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
        plan = read_evaluation(file)
        junit = junit or plan.junit or plan.output.with_suffix(".junit.xml")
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
        run = Run(client, plan.data, plan.options, url)
        batch, report = run.finish(plan.changeable, plan.output)
    findings = [failures(report, plan.max_failed), *(gate.check(report) for gate in plan.gates)]
    if as_json:
        gates = [finding._asdict() for finding in findings]
        show_json({"batch": batch, "report": report, "gates": gates, "output": plan.output})
    else:
        summary.show_report(batch, report)
        show("")
        show_table(("gate", "result", ""), findings)
        show(f"\nResults: {plan.output}")
    return findings
