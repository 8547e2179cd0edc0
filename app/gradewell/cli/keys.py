"""`gradewell keys`, which works on the database itself so that it can make the first key."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gradewell.cli.output import show, show_table
from gradewell.core.access import DEFAULT_PROJECT, Role, local_caller

if TYPE_CHECKING:
    from gradewell.store.database import Database

T = TypeVar("T")

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

Project = Annotated[str, typer.Option(help="A team's own space; a new name starts one.")]


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Annotated[Role, typer.Option(help="What it may do.")],
    project: Project = DEFAULT_PROJECT,
) -> None:
    """Print a new key. The first one closes the service to callers without a key."""
    from gradewell.schemas.base import validated
    from gradewell.schemas.keys import NewKey
    from gradewell.services import keys

    wanted = validated(NewKey, {"name": name, "role": role, "project": project})
    print(_on_database(lambda db: keys.create_key(db, local_caller(project), wanted)).key)


@app.command("list")
def list_keys(project: Project = DEFAULT_PROJECT) -> None:
    """List a project's keys."""
    from gradewell.schemas.base import Paging
    from gradewell.schemas.keys import Key
    from gradewell.services import keys

    async def every(database: "Database") -> list[Key]:
        found: list[Key] = []
        paging = Paging()
        while True:
            page = await keys.list_keys(database, local_caller(project), paging)
            found += page.data
            if page.next_cursor is None:
                return found
            paging.cursor = page.next_cursor

    show_table(
        ("id", "name", "role", "starts", "created", "revoked"),
        (
            (
                k.id,
                k.name,
                k.role,
                k.prefix,
                k.created_at.date(),
                k.revoked_at and k.revoked_at.date(),
            )
            for k in _on_database(every)
        ),
    )


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `keys list`.")],
    project: Project = DEFAULT_PROJECT,
) -> None:
    """Revoke a key, with effect at once."""
    from gradewell.services import keys

    _on_database(lambda database: keys.revoke_key(database, local_caller(project), key_id))
    show("Revoked.")


def _on_database(work: "Callable[[Database], Awaitable[T]]") -> T:
    import asyncio

    from gradewell.settings import database_url
    from gradewell.store.migrate import open_database

    async def run() -> T:
        async with open_database(database_url()) as database:
            return await work(database)

    return asyncio.run(run())
