"""`gradewell rubrics`"""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from gradewell.cli.output import AsJson, show, show_json, show_table
from gradewell.cli.service import ApiKey, Url, connect
from gradewell.core.errors import GradewellError

app = typer.Typer(help="List, show, add, publish and archive rubrics.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, url: Url = None, api_key: ApiKey = None) -> None:
    commands = ("list", "show", "versions", "add", "publish", "archive")
    context.default_map = {command: {"url": url, "api_key": api_key} for command in commands}
    if context.invoked_subcommand is None:
        list_rubrics(url=url, api_key=api_key)


@app.command("list")
def list_rubrics(as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """List the rubrics, each at its published version."""
    with connect(url, api_key) as service:
        rubrics = list(service.every("/v1/rubrics"))
    _show_all(rubrics, as_json, "name", "version", "kind", "description")


@app.command("show")
def show_rubric(
    name: str, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None
) -> None:
    """Print NAME or NAME@VERSION as a file that `add` reads."""
    import yaml

    with connect(url, api_key) as service:
        found = service.call("GET", _path(name))
    if as_json:
        show_json(found)
        return
    file = {key: found[key] for key in ("name", "description", "rubric") if found[key]}
    print(yaml.safe_dump(file, allow_unicode=True, sort_keys=False, width=96), end="")


@app.command()
def versions(name: str, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """List the versions of a rubric."""
    with connect(url, api_key) as service:
        found = list(service.every(f"{_path(name)}/versions"))
    _show_all(found, as_json, "version", "published", "created_at", "origin", "author", "note")


@app.command()
def add(
    file: Annotated[Path, typer.Argument(help="YAML or JSON.")],
    name: Annotated[str | None, typer.Option(help="The file's own by default.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Do not publish it.")] = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Store a file as a new rubric, or as the next version of one."""
    from gradewell.services.library_files import read_rubric_file

    entry = read_rubric_file(file, name)
    body = entry.model_dump() | {"publish": entry.publish and not draft}
    with connect(url, api_key) as service:
        try:
            saved = service.call("POST", "/v1/rubrics", body)
        except GradewellError as error:
            if error.code != "name_taken":
                raise
            saved = service.call("PUT", _path(entry.name), body)
    _show_state(saved)


@app.command()
def publish(
    name: str,
    version: Annotated[int | None, typer.Argument(help="The latest by default.")] = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Choose the version that the bare name stands for."""
    with connect(url, api_key) as service:
        _show_state(service.call("POST", f"{_path(name)}/publish", {"version": version}))


@app.command()
def archive(name: str, url: Url = None, api_key: ApiKey = None) -> None:
    """Take a rubric out of use. Publishing a version restores it."""
    with connect(url, api_key) as service:
        service.call("DELETE", _path(name))
    show(f"{name} is archived.")


def _path(name: str) -> str:
    return f"/v1/rubrics/{quote(name, safe='@')}"


def _show_state(saved: dict[str, Any]) -> None:
    show(
        f"{saved['name']}@{saved['version']} is {'published' if saved['published'] else 'a draft'}."
    )


def _show_all(entries: list[dict[str, Any]], as_json: bool, *columns: str) -> None:
    if as_json:
        show_json(entries)
    else:
        show_table(columns, ([entry[column] for column in columns] for entry in entries))
