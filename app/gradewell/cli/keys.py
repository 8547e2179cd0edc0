"""`gradewell keys`"""

from typing import Annotated

import typer

from gradewell.cli.local import Project, every, on_database
from gradewell.cli.output import show, show_table
from gradewell.core.access import DEFAULT_PROJECT, Role, local_caller

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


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
    print(on_database(lambda db: keys.create_key(db, local_caller(project), wanted)).key)


@app.command("list")
def list_keys(project: Project = DEFAULT_PROJECT) -> None:
    """List a project's keys."""
    from gradewell.services import keys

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
            for k in every(keys.list_keys, project)
        ),
    )


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `keys list`.")],
    project: Project = DEFAULT_PROJECT,
) -> None:
    """Revoke a key, with effect at once."""
    from gradewell.services import keys

    on_database(lambda database: keys.revoke_key(database, local_caller(project), key_id))
    show("Revoked.")
