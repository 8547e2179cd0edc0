"""How commands reach the service: at `--url`, or by running it inside this process."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gradewell.cli.output import start_logging
from gradewell.core.errors import GradewellError

if TYPE_CHECKING:
    import httpx2

Url = Annotated[
    str | None,
    typer.Option(
        envvar="GRADEWELL_URL", help="A running service. Without it, the local data is used."
    ),
]
ApiKey = Annotated[
    str | None,
    typer.Option("--api-key", envvar="GRADEWELL_API_KEY", help="The key for --url."),
]


class Service:
    def __init__(self, http: "httpx2.Client") -> None:
        self._http = http

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """The JSON reply. A problem is raised with its code."""
        content = None if body is None else json.dumps(body)
        headers = {"Content-Type": "application/json"}
        with self._open(method, path, content=content, params=query, headers=headers) as response:
            return _json(response)

    def upload(self, file: Path, options: dict[str, Any], key: str | None = None) -> dict[str, Any]:
        parts = {"options": json.dumps(options)}
        headers = {"Idempotency-Key": key} if key else None
        with (
            file.open("rb") as content,
            self._open(
                "POST", "/v1/batches/upload", data=parts, files={"file": content}, headers=headers
            ) as response,
        ):
            return dict(_json(response))

    def download(self, path: str, to: Path, **query: Any) -> None:
        """A download that breaks off leaves `to` as it was."""
        partial = to.with_name(f".{to.name}.partial")
        try:
            with self._open("GET", path, params=query) as response, partial.open("wb") as file:
                file.writelines(response.iter_bytes())
            partial.replace(to)
        except OSError as error:
            raise GradewellError(f"{to} cannot be written: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def _open(self, method: str, path: str, **request: Any) -> Iterator["httpx2.Response"]:
        import httpx2

        try:
            with self._http.stream(method, path, **request) as response:
                if not response.is_success:
                    raise _problem(response)
                yield response
        except httpx2.HTTPError as error:
            message = f"{self._http.base_url} cannot be reached: {error}"
            raise GradewellError(message, code="unreachable") from None

    def every(self, path: str, **query: Any) -> Iterator[Any]:
        """The entries of a list, page after page."""
        while True:
            page = self.call("GET", path, **query)
            yield from page["data"]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]


def _json(response: "httpx2.Response") -> Any:
    if response.status_code == 204:
        return None
    with suppress(ValueError):
        reply = json.loads(response.read())
        if isinstance(reply, dict) and (response.is_success or "code" in reply):
            return reply
    raise GradewellError(
        f"{response.url} answered {response.status_code}, and not as Gradewell does.",
        code="unreachable",
    )


def _problem(response: "httpx2.Response") -> GradewellError:
    problem = _json(response)
    lines = [
        problem["detail"] + (f" (grade {problem['grade_id']})" if "grade_id" in problem else "")
    ]
    for fault in problem.get("errors", [])[1:]:
        if "row" in fault:
            column = f", column '{fault['column']}'" if "column" in fault else ""
            lines.append(f"Row {fault['row']}{column}: {fault['message']}")
    return GradewellError("\n".join(lines), code=problem["code"])


@contextmanager
def connect(url: str | None, key: str | None, *, work: bool = False) -> Iterator[Service]:
    import httpx2

    with ExitStack() as stack:
        if url is None:
            from gradewell.core.access import local_caller
            from gradewell.server import in_background
            from gradewell.settings import load_settings

            start_logging()
            running = stack.enter_context(in_background(load_settings(), local_caller(), work=work))
            url, key = running.url, running.key
        if key and not (key.isascii() and key.strip().isprintable()):
            raise GradewellError("--api-key holds characters that no key has. Copy it again.")
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        try:
            base_url = httpx2.URL(url if "://" in url else f"http://{url}")
        except httpx2.InvalidURL as error:
            raise GradewellError(f"--url is not an address: {error}") from None
        http = httpx2.Client(
            base_url=base_url,
            headers=headers,
            timeout=httpx2.Timeout(None, connect=10),
            trust_env=base_url.host not in ("localhost", "127.0.0.1", "::1"),
        )
        yield Service(stack.enter_context(http))
