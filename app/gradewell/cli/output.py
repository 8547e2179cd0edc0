"""What the commands print."""

import json
import logging
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def start_logging() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("gradewell").setLevel(logging.INFO)


def show(text: str, *, aside: bool = False) -> None:
    """Prints without control characters, with which a judge's reply could drive the terminal."""
    print(_CONTROL.sub("", text), file=sys.stderr if aside else sys.stdout, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    cells = [headings, *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def verdict_line(grade: dict[str, Any]) -> str:
    if grade["winner"]:
        line = f"Winner: {grade['winner']}"
        notes = {True: ["both orders agree"], False: ["the two orders disagree"], None: []}[
            grade["consistent"]
        ]
    elif grade["label"]:
        line, notes = f"Label: {grade['label']}", []
    else:
        low, high = grade["scale"]
        line, notes = f"Score: {grade['score']:.3g} on {low}–{high}", []
    if grade["expected_score"] is not None:
        notes.append(f"expected {grade['expected_score']:.2f}")
    if grade["confidence"] is not None:
        notes.append(f"confidence {grade['confidence']:.0%}")
    if grade["passed"] is not None:
        notes.append("passed" if grade["passed"] else "did not pass")
    return f"{line} ({', '.join(notes)})" if notes else line


def wrapped(text: str, indent: str = "") -> str:
    lines = (textwrap.fill(line, 96) for line in text.splitlines())
    return textwrap.indent("\n".join(lines), indent)
