"""A named judge: gets one reply from its model, with retries and without refused parameters."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

from gradewell.core.errors import Overloaded
from gradewell.core.outcomes import ITEM_FAILURES, OPERATOR_FAILURES
from gradewell.core.slots import Slots
from gradewell.ipc.parent import Parent, SharedSlots
from gradewell.judge import endpoints, fallbacks, tokens, vision
from gradewell.judge.attempts import Attempt
from gradewell.judge.cache_writes import CacheWrites
from gradewell.judge.call_context import CallContext, JudgeDown
from gradewell.judge.concurrency import ConcurrencyLimit
from gradewell.judge.connection import EMBEDDED_CONTEXT, Connector, JudgeConnection
from gradewell.judge.failures import CallFailed
from gradewell.judge.rate_limiter import RateLimiter
from gradewell.judge.reply import Reply
from gradewell.judge.request import Request
from gradewell.judge.retries import Retries
from gradewell.judge.sender import Sender
from gradewell.judge.served_model import ServedModel
from gradewell.schemas.calls import CallRecord, Message
from gradewell.schemas.judges import JudgeInfo
from gradewell.settings import JudgeSettings
from gradewell.store.database import Database
from gradewell.telemetry.meters import JudgeMeters

_TIMEOUT_SECONDS = 120
_EMBEDDED_TIMEOUT_SECONDS = 900
_MAX_CONCURRENCY = 256
_MAX_ADMITTED = 2048
_MAX_WAIT_SECONDS = 30
_EMBEDDED_MAX_WAIT_SECONDS = 300
# These are the item's fault, and show that the judge itself works.
_ITEM_FAULTS = ITEM_FAILURES | {"reply_cut_off"}
_PROBE = [Message(role="user", content="Reply with the word OK.")]

OnAttempt = Callable[[Attempt], None]


class Judge:
    """One for each configured judge in a process. Every grade shares its limits."""

    def __init__(
        self,
        name: str,
        settings: JudgeSettings,
        models_folder: Path,
        meters: JudgeMeters,
        database: Database,
        parent: Parent | None,
    ) -> None:
        config = settings.config
        embedded = config.embedded
        self.name = name
        self.settings = settings
        self.signature = f"{'embedded' if embedded else 'remote'} {config.model}"
        """Lets processes notice that they have configured different models under one name."""
        self.connector = Connector(settings, models_folder, parent)
        self.prefill = embedded if config.prefill is None else config.prefill
        self.params = ({"temperature": 0.0} if embedded else {}) | config.params.given()
        self.context_tokens = config.context_tokens or (EMBEDDED_CONTEXT if embedded else None)
        self.thinks = False
        """Whether hidden reasoning has been seen to use up a small token cap."""
        timeout = config.timeout_seconds or (
            _EMBEDDED_TIMEOUT_SECONDS if embedded else _TIMEOUT_SECONDS
        )
        self._longest_wait = config.max_wait_seconds or (
            _EMBEDDED_MAX_WAIT_SECONDS if embedded else _MAX_WAIT_SECONDS
        )
        max_concurrency = config.max_concurrency or (1 if embedded else _MAX_CONCURRENCY)
        self.concurrency = ConcurrencyLimit(max_concurrency, slow_seconds=timeout / 8)
        self._turns: Slots | SharedSlots = Slots(max_concurrency)
        shared_slots = None
        if parent:
            shared_slots = SharedSlots(parent, ("calls", name), max_concurrency)
            self._turns = SharedSlots(parent, ("turns", name), max_concurrency)
        self._admitted = 0
        """The questions whose callers are waiting for a reply."""
        self.meters = meters
        slots = self.concurrency.slots
        if shared := shared_slots:  # A call waits for a shared slot while it holds one of these.
            meters.watch(
                lambda: slots.taken - shared.waiting,
                lambda: slots.waiting + shared.waiting + self._turns.waiting,
                lambda: min(int(slots.limit), shared.even_share),
            )
        else:
            meters.watch(
                lambda: slots.taken,
                lambda: slots.waiting + self._turns.waiting,
                lambda: int(slots.limit),
            )
        rate_limiter = None
        if config.requests_per_minute or config.tokens_per_minute:
            rate_limiter = RateLimiter(
                database, name, config.requests_per_minute, config.tokens_per_minute
            )
        self._sender = Sender(
            judge=name,
            concurrency=self.concurrency,
            shared_slots=shared_slots,
            rate_limiter=rate_limiter,
            meters=meters,
            context_tokens=self.context_tokens,
            timeout_seconds=config.timeout_seconds,
            default_timeout_seconds=timeout,
            longest_wait=self._longest_wait,
        )
        local = not embedded and endpoints.is_local(settings.url)
        self.served_model = ServedModel(database, has_list=local)
        self.refused = fallbacks.RefusedParameters()
        self._cache_writes = CacheWrites()

    @property
    def model(self) -> str | None:
        if connection := self.connector.current:
            return connection.model
        return None if self.settings.config.embedded else self.settings.config.model

    async def info(self) -> JudgeInfo:
        connection = self.connector.current
        return JudgeInfo(
            name=self.name,
            provider=self.settings.config.provider,
            model=self.model,
            embedded=self.settings.config.embedded,
            trial=connection is not None and connection.trial,
            context_tokens=self.context_tokens,
            priced=await self.connector.pricing() is not None,
            params=self.params,
            refused_params=self.refused.names,
            concurrency=int(self.concurrency.slots.limit),
        )

    async def connect(self, call_context: CallContext) -> JudgeConnection:
        return await call_context.wait(self.connector.connect(), "while the judge was starting")

    def token_cap(self, call: CallRecord) -> int | None:
        """The limit on the reply's tokens that one of this judge's calls was sent with."""
        assert self.connector.current
        return self.connector.current.provider.token_cap(call.params)

    @contextmanager
    def admit(self, questions: int) -> Iterator[None]:
        """Accepts a waiting caller's questions, or raises `Overloaded` if too many are ahead."""
        ahead, per_minute = self._admitted, self.settings.config.requests_per_minute
        wait = max(self.concurrency.wait_for(ahead), ahead * 60 / per_minute if per_minute else 0)
        if questions and (wait > self._longest_wait or ahead >= _MAX_ADMITTED):
            raise Overloaded(
                f"The judge {self.name} has {ahead} calls ahead of this one. "
                "Try again later, or use background: true or a batch.",
                retry_after=min(max(wait - self._longest_wait, 1), 60),
            )
        self._admitted += questions
        try:
            yield
        finally:
            self._admitted -= questions

    @asynccontextmanager
    async def turn(self, call_context: CallContext) -> AsyncIterator[None]:
        """Keeps other questions from evicting the prompt cache between a question's two calls."""
        await call_context.queue(self._turns.acquire(call_context.lane), self._longest_wait)
        try:
            yield
        finally:
            self._turns.release()

    def check(self, request: Request) -> None:
        """Raises `CallFailed` for a request that it would be pointless to send."""
        if request.images:
            vision.check_configured(self.settings.config)
        self._check_context_length(request.messages)

    async def call(
        self, request: Request, call_context: CallContext, on_other: OnAttempt
    ) -> tuple[Attempt, Reply]:
        """Returns the attempt that got a reply, or raises the last failure.

        Failed attempts and probes go to `on_other` as they end, so that they can be stored.
        """
        self.check(request)
        attempts = self.settings.config.max_attempts
        async with (
            self._cache_writes.turn(request, self.concurrency.latency, call_context.left)
            if request.shared_chars
            else nullcontext()
        ):
            attempt = await self._retry(request, call_context, on_other, attempts)
        failed = attempt.failed
        if failed and call_context.durable and failed.code not in _ITEM_FAULTS:
            await self._raise_if_down(request, attempt, call_context, on_other)
            if failed.transient:  # The judge may only just have come back.
                attempt = await self._retry(request, call_context, on_other, attempts=None)
        if attempt.failed:
            raise attempt.failed
        assert attempt.reply
        return attempt, attempt.reply

    async def _retry(
        self, request: Request, call_context: CallContext, on_other: OnAttempt, attempts: int | None
    ) -> Attempt:
        """The first attempt that got a reply, or else the last.

        With `attempts=None`, only refused parameters and 429s lead to another attempt.
        """
        newly_refused: dict[str, float] = {}
        retries, last_start, omit_budget_cap = None, None, False
        while True:
            connection = await self.connect(call_context)
            refused = self.refused.known(request).union(
                newly_refused, connection.provider.unsupported
            )
            attempt = await self._sender.attempt(
                connection,
                request,
                refused,
                call_context,
                is_retry=last_start is not None,
                omit_budget_cap=omit_budget_cap,
            )
            if attempt.failed is None:
                self.refused.remember(request, newly_refused)
                attempt.warnings = tuple(fallbacks.notices(request, refused, newly_refused.keys()))
                return attempt
            if request.images:
                attempt.failed = vision.explained(attempt.failed)
            on_other(attempt)
            if attempt.failed.code == vision.CODE:
                return attempt
            others_served = self._is_answering(last_start)
            last_start = attempt.started
            too_long = attempt.failed.code == "context_exceeded" and attempt.reply is None
            if too_long and attempt.capped_by_budget:
                omit_budget_cap = True
                continue
            parameter = connection.provider.refused_parameter(
                attempt.failed, attempt.messages, attempt.params, refused
            )
            if parameter and parameter.name not in refused:
                newly_refused[parameter.name] = parameter.seconds
                continue
            retries = retries or Retries(attempts or 1, call_context)
            wait = retries.wait_after(attempt.failed, others_served)
            if wait is None or (attempts is None and attempt.failed.code != "judge_rate_limited"):
                return attempt
            await call_context.sleep(wait)

    def _is_answering(self, since: float | None) -> bool:
        """Whether other calls are getting replies."""
        if since:
            return self.concurrency.replied_since(since)
        return self.concurrency.slots.taken > 0 and self.concurrency.latency is not None

    async def _raise_if_down(
        self, request: Request, last: Attempt, call_context: CallContext, on_other: OnAttempt
    ) -> None:
        """Tells an outage from a bad item: raises `JudgeDown` unless other calls get replies."""
        assert last.failed
        if last.failed.code in OPERATOR_FAILURES or last.failed.code == "judge_rate_limited":
            raise JudgeDown(last.failed)
        if self.concurrency.replied_since(last.started):
            return

        def record_probe(attempt: Attempt) -> None:
            attempt.probe = True
            on_other(attempt)

        probe = Request(_PROBE, request.params | {"max_tokens": 16})
        attempt = await self._retry(probe, call_context, record_probe, attempts=None)
        if attempt.failed is None:
            record_probe(attempt)
            return
        probe_was_answered = attempt.failed.code == "reply_cut_off"
        if not (probe_was_answered or self.concurrency.replied_since(last.started)):
            raise JudgeDown(last.failed)

    def _check_context_length(self, messages: list[Message]) -> None:
        context = self.context_tokens
        if not context or tokens.characters(messages) <= context:  # This spares the slower count.
            return
        if (needed := tokens.at_least(messages)) > context:
            raise CallFailed(
                "context_exceeded", f"it has at least {needed:,} tokens, and {context:,} fit."
            )
