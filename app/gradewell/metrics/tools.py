"""What a check can ask for beside the item: the judges, and a command runner."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gradewell.core.text import as_text, storable
from gradewell.metrics.commands import run_command
from gradewell.metrics.scores import MetricError

ToolHandler = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]
"""Handles a tool's request. It takes the tool's name, `judges` or `runner`, and the request."""


async def serve_locally(tool: str, request: dict[str, Any]) -> dict[str, Any]:
    """Handles tools where there is no service, as in `Metric.score`."""
    if tool == "judges":
        raise MetricError("It asks a judge, so run it through a Client, or pass judges= to score.")
    if find_spec("gradewell.settings") is None:
        raise MetricError("It runs a command, which needs the package gradewell. Install that.")
    from gradewell.settings import private_paths

    request = {"hidden": private_paths(), **request}
    return await run_command(**request)


@dataclass(frozen=True, slots=True)
class JudgeReply:
    verdict: str | int
    feedback: str | None = None


@dataclass(frozen=True, slots=True)
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


class Judges:
    """The configured judges. Their calls are stored, counted, capped and cached like any other."""

    def __init__(self, serve: ToolHandler = serve_locally) -> None:
        self._serve = serve

    async def ask(
        self,
        question: str,
        /,
        *,
        about: Mapping[str, Any] | None = None,
        choices: Sequence[str] | range = ("yes", "no"),
        judge: str | None = None,
    ) -> JudgeReply:
        """`about` holds the texts to look at, by name. `judge` is the request's by default."""
        request = {"question": str(question), "about": _texts(about), "choices": list(choices)}
        return JudgeReply(**await self._serve("judges", request | {"judge": judge and str(judge)}))


class Runner:
    """Runs programs with a time limit. Each is in a sandbox, with no network and few files."""

    def __init__(self, serve: ToolHandler = serve_locally) -> None:
        self._serve = serve

    async def run(
        self,
        command: Sequence[str],
        /,
        *,
        files: Mapping[str, str] | None = None,
        stdin: str = "",
        timeout_seconds: float = 30,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        read_paths: Sequence[str | Path] = (),
        sandbox: bool = True,
    ) -> CommandResult:
        """`files` go in a new folder, where it runs unless `cwd` is given. There is no shell.

        It can write to the new folder, and read the system, this Python, `cwd` and `read_paths`.
        """
        if isinstance(read_paths, str | Path):
            raise MetricError('Give read_paths as a list, such as ["~/.elan"].')
        if isinstance(command, str) or not command:
            raise MetricError('Give the command as a list, such as ["lean", "Proof.lean"].')
        request = {
            "command": list(map(str, command)),
            "files": _texts(files),
            "stdin": storable(str(stdin)),
            "seconds": float(timeout_seconds),
            "cwd": cwd and str(cwd),
            "env": _texts(env),
            "read_paths": list(map(str, read_paths)),
            "sandbox": sandbox is not False,
        }
        return CommandResult(**await self._serve("runner", request))


def _texts(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {
        str(name): storable(as_text(value) if isinstance(value, dict | list) else str(value))
        for name, value in (values or {}).items()
    }
