"""A named judge: gets one reply from it, through retries and refused parameters."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from gradewell.core.outcomes import Notice
from gradewell.judge import dialect, tokens
from gradewell.judge.connection import EMBEDDED_CONTEXT, Connection, Connector
from gradewell.judge.dialect import Dialect, Request
from gradewell.judge.failures import CallFailed
from gradewell.judge.provider import Reply
from gradewell.schemas.calls import Message
from gradewell.schemas.judges import JudgeInfo
from gradewell.settings import JudgeSettings

T = TypeVar("T")

_CALL_SECONDS = 120
_EMBEDDED_CALL_SECONDS = 900
_CONCURRENCY = 256
_FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 8
_LONGEST_DELAY_SECONDS = 60
# A call that timed out may still be billed, and has already cost the caller its whole wait.
_MOST_TIMEOUTS = 2
_OPENAI_HOSTS = (".openai.com", ".azure.com")


@dataclass(frozen=True, slots=True)
class Patience:
    call_seconds: float | None = None
    deadline: float | None = None
    """When the caller stops waiting, on the event loop's clock."""

    @classmethod
    def until(cls, seconds: float | None) -> "Patience":
        """For a caller who waits no longer than `seconds` for the whole grade."""
        return cls(seconds, seconds and asyncio.get_running_loop().time() + seconds)

    @property
    def left(self) -> float:
        if self.deadline is None:
            return math.inf
        return self.deadline - asyncio.get_running_loop().time()

    async def wait(self, for_what: Awaitable[T], doing: str) -> T:
        try:
            async with asyncio.timeout_at(self.deadline):
                return await for_what
        except TimeoutError:
            raise _out_of_time(doing) from None


@dataclass(slots=True)
class Attempt:
    """One request that was sent, whatever came of it."""

    model: str
    messages: list[Message]
    params: dict[str, Any]
    seconds: float
    reply: Reply | None = None
    failed: CallFailed | None = None
    cost_usd: float | None = None
    warnings: tuple[Notice, ...] = ()


class Judge:
    def __init__(self, name: str, settings: JudgeSettings, models: Path) -> None:
        config = settings.config
        self.name = name
        self.settings = settings
        self.connector = Connector(settings, models)
        self.prefill = config.embedded if config.prefill is None else config.prefill
        self.params = ({"temperature": 0.0} if config.embedded else {}) | config.params.given()
        self.context_tokens = config.context_tokens or (
            EMBEDDED_CONTEXT if config.embedded else None
        )
        self.thinks = False
        """Whether hidden reasoning has been seen to use up a small token cap."""
        self._turns = asyncio.Semaphore(
            config.max_concurrency or (1 if config.embedded else _CONCURRENCY)
        )
        self._call_seconds = config.timeout_seconds or (
            _EMBEDDED_CALL_SECONDS if config.embedded else _CALL_SECONDS
        )
        host = "" if config.embedded else urlsplit(settings.url).hostname or ""
        self._dialect = Dialect(completion_tokens=host.endswith(_OPENAI_HOSTS))

    @property
    def model(self) -> str | None:
        if connection := self.connector.current:
            return connection.model
        return None if self.settings.config.embedded else self.settings.config.model

    def info(self) -> JudgeInfo:
        connection = self.connector.current
        return JudgeInfo(
            name=self.name,
            model=self.model,
            embedded=self.settings.config.embedded,
            trial=connection is not None and connection.trial,
            context_tokens=self.context_tokens,
            priced=connection.pricing is not None if connection else self.settings.config.embedded,
            params=self.params,
            refused_params=self._dialect.refused,
        )

    async def connect(self, patience: Patience) -> Connection:
        return await patience.wait(self.connector.connect(), "while the judge was starting")

    @asynccontextmanager
    async def turn(self, patience: Patience) -> AsyncIterator[None]:
        """Held for all the calls of one question, which share a prefix in the judge's cache."""
        await patience.wait(self._turns.acquire(), "while earlier grades held the judge")
        try:
            yield
        finally:
            self._turns.release()

    async def call(
        self, request: Request, patience: Patience, on_failure: Callable[[Attempt], None]
    ) -> tuple[Attempt, Reply]:
        """The attempt that got a reply. Others go to `on_failure`; the last one is raised."""
        self._check_fit(request.messages)
        new: set[str] = set()
        failures: list[str] = []
        while True:
            lessons = self._dialect.known(request) | new
            messages, params = self._dialect.word(request, lessons)
            attempt = await self._attempt(messages, params, patience)
            if reply := attempt.reply:
                self._dialect.remember(request, new)
                cut = tokens.truncation(messages, reply.prompt_tokens)
                attempt.warnings = (*dialect.notices(request, lessons, new), *filter(None, [cut]))
                return attempt, reply
            assert attempt.failed
            on_failure(attempt)
            lesson = dialect.lesson_from(attempt.failed, messages, params, lessons)
            if lesson and lesson not in lessons:
                new.add(lesson)
            else:
                failures.append(attempt.failed.code)
                await asyncio.sleep(self._wait_after(attempt.failed, failures, patience))

    def _check_fit(self, messages: list[Message]) -> None:
        room = self.context_tokens
        if room and tokens.characters(messages) > room < (needed := tokens.at_least(messages)):
            raise CallFailed(
                "context_exceeded", f"it has at least {needed:,} tokens, and {room:,} fit."
            )

    async def _attempt(
        self, messages: list[Message], params: dict[str, Any], patience: Patience
    ) -> Attempt:
        connection = await self.connect(patience)
        timeout = min(patience.call_seconds or self._call_seconds, patience.left)
        if timeout <= 0:
            raise _out_of_time("between two calls")
        params = params | self.settings.config.extra_body
        attempt = Attempt(connection.model, messages, params, seconds=0)
        started = time.perf_counter()
        try:
            body = {"model": connection.model, "messages": messages, **params}
            attempt.reply = await connection.provider.send(body, timeout)
            attempt.cost_usd = _cost(connection, attempt.reply)
        except CallFailed as failed:
            attempt.failed = failed
        attempt.seconds = round(time.perf_counter() - started, 4)
        return attempt

    def _wait_after(self, failed: CallFailed, failures: list[str], patience: Patience) -> float:
        """How long to wait before the next try. Raises `failed` where there is to be none."""
        backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** len(failures), _LONGEST_BACKOFF_SECONDS)
        wait = backoff * random.uniform(0.5, 1) if failed.delay is None else failed.delay
        if (
            not failed.passing
            or len(failures) >= self.settings.config.max_attempts
            or failures.count("judge_timeout") >= _MOST_TIMEOUTS
            or wait > (_LONGEST_DELAY_SECONDS if patience.deadline is None else patience.left)
        ):
            raise failed
        return wait


def _out_of_time(doing: str) -> CallFailed:
    return CallFailed("judge_timeout", f"timeout_seconds ran out {doing}.")


def _cost(connection: Connection, reply: Reply) -> float | None:
    prompt, completion = reply.prompt_tokens, reply.completion_tokens
    if connection.pricing is None:
        return None
    if prompt is None or completion is None:
        return 0.0 if connection.pricing(1, 1, 0, 0) == 0 else None
    cached = min(reply.cached_tokens or 0, prompt)
    written = min(reply.cache_write_tokens or 0, prompt - cached)
    return connection.pricing(prompt, completion, cached, written)
