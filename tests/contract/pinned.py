"""The files that pin the public interface. `make contract` runs this, to refresh them."""

import json
import sys
from pathlib import Path

from tests.contract import breaking
from tests.contract.public_names import public_names
from tests.contract.samples import idle_app

ROOT = Path(__file__).parents[2]
DOCUMENT = "docs/openapi.json"
API, NAMES = "tests/contract/released/openapi.json", "tests/contract/released/names.json"
BREAKS = {API: breaking.in_api, NAMES: breaking.in_names}


def current():
    """The text that each file would have, by its path."""
    document = json.dumps(idle_app().openapi(), indent=2) + "\n"
    return {DOCUMENT: document, API: document, NAMES: _one_a_line(public_names())}


def breaks(root, path, text):
    return BREAKS[path](json.loads((root / path).read_text()), json.loads(text))


def refresh(root, texts):
    """Writes them all, or else none and returns the changes that forbid it."""
    released = [path for path in BREAKS if (root / path).exists()]
    if found := [change for path in released for change in breaks(root, path, texts[path])]:
        return found
    for path, text in texts.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return []


def _one_a_line(sections):
    def lines(entries):
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(one)}" for key, one in entries.items())

    parts = (f'"{name}": {{\n{lines(entries)}\n}}' for name, entries in sections.items())
    return "{" + ", ".join(parts) + "}\n"


if __name__ == "__main__" and (refused := refresh(ROOT, current())):
    sys.exit("\n".join(["Nothing was written. These changes break a release:", *refused]))
