"""For commands that work on the database itself, so that they can let in the first admin."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gradewell.cli.output import show
from gradewell.core.access import local_caller

if TYPE_CHECKING:
    from gradewell.store.database import Database

T = TypeVar("T")

Project = Annotated[str, typer.Option(help="A team's own space; a new name starts one.")]


def on_database(work: "Callable[[Database], Awaitable[T]]") -> T:
    import asyncio

    from gradewell.settings import database_url
    from gradewell.store.migrate import open_database

    async def run() -> T:
        async with open_database(database_url()) as database:
            return await work(database)

    return asyncio.run(run())


def every(list_page: Callable[..., Any], project: str) -> list[Any]:
    from gradewell.schemas.base import all_pages

    caller = local_caller(project)
    return on_database(lambda db: all_pages(lambda paging: list_page(db, caller, paging)))


def name_other_projects(project: str) -> None:
    from gradewell.store.keys import projects

    if others := sorted(set(on_database(lambda database: database.read(projects))) - {project}):
        show(f"That is the project {project}. See also --project {', '.join(others)}.", aside=True)
