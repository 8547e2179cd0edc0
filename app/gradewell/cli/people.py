"""`gradewell people`"""

from typing import TYPE_CHECKING, Annotated

import typer

from gradewell.cli.local import Project, on_database, show_all
from gradewell.cli.output import show
from gradewell.core.access import DEFAULT_PROJECT, Role, local_caller
from gradewell.core.errors import Invalid, NotFound
from gradewell.core.names import NAME_RULE, is_name

if TYPE_CHECKING:
    from gradewell.store.database import Database

app = typer.Typer(help="Add, list and remove the people who use the pages.", no_args_is_help=True)

Address = Annotated[str, typer.Option(envvar="GRADEWELL_URL", help="Where they reach the service.")]
_LOCAL = "http://127.0.0.1:8000"


@app.command()
def add(
    name: str,
    role: Annotated[Role, typer.Option(help="What they may do.")] = "annotator",
    project: Project = DEFAULT_PROJECT,
    url: Address = _LOCAL,
) -> None:
    """Print a link that signs them in once."""
    from gradewell.schemas.base import validated
    from gradewell.schemas.people import NewPerson
    from gradewell.services import people

    if not is_name(project):
        raise Invalid(f"--project is not a name. {NAME_RULE}")
    wanted = validated(NewPerson, {"name": name, "role": role})
    made = on_database(lambda db: people.create_person(db, local_caller(project), wanted))
    print(url.rstrip("/") + made.sign_in_path)


@app.command()
def link(name: str, project: Project = DEFAULT_PROJECT, url: Address = _LOCAL) -> None:
    """Print a new link for someone. Their earlier one stops working."""
    from gradewell.services import people

    async def invite(database: "Database") -> str:
        person_id = await _id_of(database, project, name)
        return (await people.new_link(database, local_caller(project), person_id)).sign_in_path

    print(url.rstrip("/") + on_database(invite))


@app.command("list")
def list_people(project: Project = DEFAULT_PROJECT) -> None:
    """List a project's people."""
    from gradewell.services import people

    header = ("name", "role", "added")
    show_all(people.list_people, project, header, lambda p: (p.name, p.role, p.created_at.date()))


@app.command()
def remove(name: str, project: Project = DEFAULT_PROJECT) -> None:
    """Sign someone out for good. Their labels stay."""
    from gradewell.services import people

    async def delete(database: "Database") -> None:
        person_id = await _id_of(database, project, name)
        await people.remove_person(database, local_caller(project), person_id)

    on_database(delete)
    show("Removed.")


async def _id_of(database: "Database", project: str, name: str) -> str:
    from gradewell.services import people

    if (person := await people.named(database, local_caller(project), name)) is None:
        raise NotFound(f"The project {project} has nobody named {name}.")
    return person.id
