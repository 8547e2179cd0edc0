"""How commands reach the service: at `--url`, or by running it inside this process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
        import json

        import httpx2

        content = None if body is None else json.dumps(body)
        try:
            response = self._http.request(method, path, content=content, params=query)
            reply = response.json() if response.content else None
        except httpx2.HTTPError as error:
            raise GradewellError(f"{self._http.base_url} cannot be reached: {error}") from None
        except ValueError:
            reply = None
        if response.status_code == 204 or (response.is_success and isinstance(reply, dict)):
            return reply
        if not isinstance(reply, dict) or "code" not in reply:
            raise GradewellError(
                f"{response.url} answered {response.status_code}, and not as Gradewell does."
            )
        stored = f" (grade {reply['grade_id']})" if "grade_id" in reply else ""
        raise GradewellError(f"{reply['detail']}{stored}", code=reply["code"])

    def every(self, path: str, **query: Any) -> Iterator[Any]:
        """The entries of a list, page after page."""
        while True:
            page = self.call("GET", path, **query)
            yield from page["data"]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]


@contextmanager
def connect(url: str | None, key: str | None) -> Iterator[Service]:
    import httpx2

    with ExitStack() as stack:
        if url is None:
            from gradewell.core.access import local_caller
            from gradewell.server import in_background
            from gradewell.settings import load_settings

            start_logging()
            running = stack.enter_context(in_background(load_settings(), local_caller()))
            url, key = running.url, running.key
        headers = {"Content-Type": "application/json"}
        if key:
            headers["Authorization"] = f"Bearer {key.strip()}"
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
