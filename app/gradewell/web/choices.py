"""What the pages' menus offer."""

from typing import Any

from gradewell.schemas.base import all_pages
from gradewell.schemas.library import Kind, Version
from gradewell.services.library import Library
from gradewell.web.visit import Visit


def library(visit: Visit, kind: Kind) -> Library:
    return Library(visit.backend.database, visit.caller, kind)


async def entries(visit: Visit, kind: Kind, *, archived: bool = False) -> list[Version]:
    return await all_pages(lambda paging: library(visit, kind).list(paging, archived=archived))


async def versions(visit: Visit, kind: Kind, name: str) -> list[Version]:
    """Newest first."""
    return (await all_pages(lambda paging: library(visit, kind).versions(name, paging)))[::-1]


async def latest(visit: Visit, kind: Kind, name: str) -> Any:
    shelf = library(visit, kind)
    return await shelf.get(name, (await shelf.get(name)).latest_version)


async def likely_rubric(visit: Visit) -> str:
    """The visitor's own newest published one, if they have any."""
    own = [one for one in await entries(visit, "rubric") if one.author == visit.caller.name]
    published = [one for one in own if one.published]
    return max(published, key=lambda one: one.created_at).name if published else "helpfulness"


async def menu(visit: Visit, kind: Kind) -> list[tuple[str, str]]:
    """Each published version and each newer draft, as a value and its text."""
    options = []
    for one in await entries(visit, kind):
        if one.published:
            options.append((one.name, one.name))
        if one.latest_version != one.published_version:
            number = one.latest_version
            options.append(
                (f"{one.name}@{number}", f"{one.name}, version {number} (not published)")
            )
    return options
