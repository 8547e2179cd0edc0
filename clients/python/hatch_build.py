"""Adds the client's part of the repository's source to the wheel and the sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = "gradewell_client"
PARTS = ("__init__.py", "py.typed", "client", "compat", "core", "metrics", "schemas", "testing")


class AddSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("gradewell-client has no editable install. Make one of gradewell.")
        here = Path(self.root)
        if (here / "PKG-INFO").exists():  # An unpacked sdist, which has the source already.
            files = {here / FOLDER: FOLDER}
        else:
            top = here.parents[1]
            files = {top / "app/gradewell" / part: f"{FOLDER}/gradewell/{part}" for part in PARTS}
            files[top / "LICENSE"] = f"{FOLDER}/LICENSE"
        build_data["force_include"].update({str(source): to for source, to in files.items()})
