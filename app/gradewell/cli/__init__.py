"""The command line. Heavy imports stay inside the commands, so that help is quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from gradewell import __version__
from gradewell.cli import (
    align,
    backup,
    batch,
    batches,
    causes,
    doctor,
    grade,
    keys,
    labels,
    monitors,
    people,
    rank,
    results,
    rubrics,
    run,
    serve,
    trust,
)
from gradewell.cli.arguments import make_strict
from gradewell.core import collector
from gradewell.core.errors import GradewellError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(serve.worker)
app.command()(grade.grade)
app.command()(rank.rank)
app.command()(batch.batch)
app.command()(results.results)
app.command()(run.run)
for command in (trust.report, trust.compare, trust.leaderboard, trust.audit):
    app.command()(command)
app.command()(causes.causes)
app.command()(align.align)
app.command()(doctor.doctor)
app.command()(backup.backup)
app.command()(backup.restore)
app.add_typer(batches.app, name="batches")
app.add_typer(monitors.app, name="monitors")
app.add_typer(rubrics.app, name="rubrics")
app.add_typer(labels.app, name="labels")
app.add_typer(keys.app, name="keys")
app.add_typer(people.app, name="people")
make_strict(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Grades responses with a judge model, and keeps every call."""


def main() -> None:
    collector.while_working()
    atexit.register(gc.freeze)  # A process that is ending need collect nothing.
    try:
        app(prog_name="gradewell")
    except GradewellError as error:
        print(f"Error: {error.message}", file=sys.stderr)
        sys.exit(2)
