"""The manual's examples run as they are written, or are checked where they are files."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from gradewell.cli.runs.file import read_evaluation
from gradewell.core.rubric_forms import read_rubric
from gradewell.core.yaml_text import parse_yaml
from gradewell.library.files import read_rubric_file
from gradewell.settings import Overlay, load_settings
from tests.support.api import ITEM, ok
from tests.support.batch_provider import BatchProvider
from tests.support.needs import missing
from tests.support.processes import GRADEWELL, gradewell, python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LANGUAGES = {"python", "sh", "yaml", "json", "jinja", "text"}  # Output is text, and is not checked.

# A block that holds one of these is not run.
EXEMPT = {
    "make run": "It installs from the network, and serves until it is stopped.",
    "gradewell serve": "It serves until it is stopped.",
    "pip install": "It needs the network.",
    "docker compose": "It needs Docker.",
    "python benchmarks/": "It takes minutes, and may need a model or data.",
}
# A command that needs neither a shell nor, as an audit's question does, a terminal.
PLAIN_COMMAND = re.compile(r"^gradewell (?!audit)([^$|&;<>*\\\n]+)$", re.MULTILINE)


def every_block(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def blocks(page, language):
    found = (text for kind, text in every_block(page) if kind == language)
    return [text for text in found if not any(words in text for words in EXEMPT)]


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pytest.fixture
def judge():
    with BatchProvider() as server:
        yield server


@pytest.fixture(autouse=True)
def examples(isolated):
    """A copy, since results are written beside their input."""
    shutil.copytree(ROOT / "examples", "examples")


def test_no_block_is_overlooked_and_no_exemption_is_idle():
    found = [(page.name, kind, text) for page in PAGES for kind, text in every_block(page)]

    assert [(name, kind) for name, kind, _ in found if kind not in LANGUAGES] == []
    assert [words for words in EXEMPT if not any(words in text for *_, text in found)] == []


@pages_with("python")
def test_python_examples(page, configure):
    configure()
    code = "\n".join(blocks(page, "python"))
    done = python("-c", code)

    assert done.returncode == 0, done.stderr


@pages_with("sh")
def test_commands(page, start, judge, monkeypatch):
    """A page's commands run in order, against one new service."""
    judge.says(answer_anything)
    script = "".join(blocks(page, "sh"))
    api = start(work="gradewell " in script)  # Only a command waits for its batch.
    curl = shutil.which("curl") or missing("curl is not installed")
    # Whatever address an example names, curl reaches this service and nothing else.
    here = ("--connect-to", f"::127.0.0.1:{api.base_url.port}", "--noproxy", "*")
    add_program("curl", curl, "-sS", "--fail-with-body", *here)
    add_program("gradewell", *GRADEWELL)
    monkeypatch.setenv("PATH", str(Path(".venv/bin").absolute()), prepend=os.pathsep)
    monkeypatch.setenv("GRADEWELL_URL", str(api.base_url))

    first, *rest = PLAIN_COMMAND.split(with_real_ids(script, api))
    run_in_terminal(first)
    for arguments, following in zip(rest[::2], rest[1::2], strict=True):
        gradewell(*shlex.split(arguments, comments=True))
        run_in_terminal(following)

    assert not any(len(seen.body["messages"]) > 2 for seen in judge.seen), "a reply was unreadable"


def answer_anything(seen):
    if "Name the causes" in seen.prompt:
        return "- Vague: Gives no specifics."
    if "pick the main cause" in seen.prompt:
        return "[RESULT] Vague"
    # The lowest score, since an audit exits 1 if an empty answer gets more.
    return "Fine. [RESULT] " + ("A" if "A, B or tie" in seen.prompt else "1")


def run_in_terminal(script):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal, "rb") as stdin:  # noqa: PTH123
        keys.write(b"y\n")
        command = ["bash", "-euxo", "pipefail", "-c", script]
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr + done.stdout


def add_program(name, *command):
    program = Path(".venv/bin", name)
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    program.chmod(0o755)


def with_real_ids(script, api):
    def batch(_):
        made = ok(api.upload("a.csv", Path("examples/answers.csv").read_bytes()), 202)
        return api.stopped(made)["id"]

    script = re.sub(r"\b(\w+_)?BATCH\b", batch, script)
    return re.sub('(?<="grade_id": ")…', lambda _: api.grade()["id"], script)


@pages_with("yaml")
def test_files(page, monkeypatch):
    """A page's pieces of configuration add up, so a later one may name an earlier one's judges."""
    shutil.copy("examples/release_gate/capitals.csv", ".")
    file, config = Path("example.yaml"), {}
    for text in blocks(page, "yaml"):
        for variable in re.findall(r"_env: (\w+)", text):
            monkeypatch.setenv(variable, "secret")
        file.write_text(text)
        given = parse_yaml(text.encode())
        if "data" in given:
            run = read_evaluation(file)
            load_settings(overlay=run.overlay)
            assert [gate.figure for gate in run.gates] == list(given.get("gates", ()))
        elif "rubric" in given:
            assert read_rubric(read_rubric_file(file).rubric).text
        else:
            for key, value in given.items():
                config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
            settings = load_settings(overlay=Overlay(config, file))
            named = {
                *settings.judges,
                *settings.panels,
                *settings.cascades,
                *settings.metrics,
                *settings.webhooks,
            }
            assert named >= {
                name for key in ("judges", "metrics", "webhooks") for name in given.get(key, ())
            }


@pages_with("json")
def test_batch_options(page, api):
    for text in blocks(page, "json"):
        options = json.loads(text)
        columns = options.get("columns", {})
        row = {name: ITEM[name] for name in ("instruction", "response") if name not in columns}
        for given in columns.values():
            for name in [given] if isinstance(given, str) else given:
                row |= nested(name.split("."))
        count = len(given) if isinstance(given := columns.get("response"), list) else 1

        estimate = ok(api.upload("a.json", json.dumps([row]), dry_run=True, **options))
        assert estimate["items"] == count


def nested(path):
    """A text at the end of a dotted path."""
    if not path:
        return "Text."
    return [nested(path[1:])] if path[0] == "0" else {path[0]: nested(path[1:])}


@pages_with("jinja")
def test_templates(page, api):
    for text in blocks(page, "jinja"):
        assert api.grade(template={"source": text})["score"] == 4


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
                assert anchor in slugs, (page.name, path, anchor)


def test_the_development_page_names_each_package_and_only_files_that_exist():
    text, source = (ROOT / "docs/development.md").read_text(), ROOT / "app/gradewell"
    table = text[text.index("## Layout") : text.index("## A grade")]
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| ([^|]+)", table, re.MULTILINE)))
    packages = [path.parent.name for path in source.glob("*/__init__.py")]
    modules = [path.stem for path in source.glob("[a-z]*.py")]
    paths = re.findall(r"\w+/[\w/]+\.(?:py|html|md)", text)

    assert sorted(listed) == sorted(packages + modules)
    assert [one for one in paths if not ((source / one).exists() or (ROOT / one).exists())] == []
