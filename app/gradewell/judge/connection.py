"""Connects to a judge at its configured address, or starts the embedded one."""

import asyncio
import logging
from dataclasses import dataclass
from pathlib import Path

from gradewell.core.errors import ConfigError
from gradewell.core.text import digest
from gradewell.ipc.parent import Parent
from gradewell.judge import prices
from gradewell.judge.embedded.owners import OwnRuntime, ParentsRuntime
from gradewell.judge.failures import CallFailed
from gradewell.judge.providers import provider_class
from gradewell.judge.providers.base import Provider
from gradewell.schemas.judges import Price
from gradewell.settings import JudgeSettings

EMBEDDED_CONTEXT = 8192

log = logging.getLogger("gradewell")


@dataclass(frozen=True, slots=True)
class JudgeConnection:
    provider: Provider
    model: str
    identity: str
    """A digest of the judge's settings that could change a reply. It is part of cache keys."""
    pricing: prices.Pricing | None
    trial: bool = False
    """The model is only good for trying Gradewell."""


class Connector:
    """Holds a judge's connection, and makes a new one if the embedded server has died."""

    def __init__(self, settings: JudgeSettings, models_folder: Path, parent: Parent | None) -> None:
        self._settings = settings
        config = settings.config
        context = config.context_tokens or EMBEDDED_CONTEXT
        self._runtime: OwnRuntime | ParentsRuntime | None = None
        if config.embedded:
            model = (config.model, models_folder, context)
            self._runtime = ParentsRuntime(parent, model) if parent else OwnRuntime(model)
        self._starting: asyncio.Task[JudgeConnection] | None = None
        self.current: JudgeConnection | None = None

    def start(self) -> "asyncio.Task[JudgeConnection]":
        """Begins to connect, unless that is under way."""
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._connect())
            self._starting.add_done_callback(_log_failure)
        return self._starting

    async def connect(self) -> JudgeConnection:
        if self.current and (self._runtime is None or await self._runtime.is_alive()):
            return self.current
        try:
            # Shielded, so that one caller's deadline does not end a download that others await.
            return await asyncio.shield(self.start())
        except ConfigError as error:
            raise CallFailed("judge_not_started", error.message) from None

    async def pricing(self) -> prices.Pricing | None:
        config = self._settings.config
        if self.current:
            return self.current.pricing
        if config.price or config.embedded:
            return prices.fixed(config.price or Price(input=0, output=0))
        # Any address for Bedrock leads to AWS, whose names for models no one else uses.
        url = self._settings.defaults.url if config.provider == "bedrock" else self._settings.url
        return await asyncio.to_thread(prices.bundled, config.model or "", url)

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._runtime:
            await self._runtime.stop()
        if self.current:
            await self.current.provider.close()

    async def _connect(self) -> JudgeConnection:
        previous = self.current
        self.current = await (self._embedded(self._runtime) if self._runtime else self._remote())
        if previous:
            await previous.provider.close()
        return self.current

    async def _remote(self) -> JudgeConnection:
        self._settings.check()
        config, url, key = self._settings.config, self._settings.url, self._settings.key
        model = config.model or ""
        connect = await asyncio.to_thread(provider_class, config.provider)
        provider = connect(config, url, key.get_secret_value() if key else None)
        return JudgeConnection(provider, model, self._identity(url, model), await self.pricing())

    async def _embedded(self, runtime: OwnRuntime | ParentsRuntime) -> JudgeConnection:
        endpoint = await runtime.start()
        connect = await asyncio.to_thread(provider_class, "openai")
        purpose = ", a small model for trying Gradewell" if endpoint.trial else ""
        log.info("The embedded judge is ready: %s%s.", endpoint.model, purpose)
        return JudgeConnection(
            connect(self._settings.config, endpoint.url, endpoint.key),
            endpoint.model,
            self._identity(endpoint.fingerprint, endpoint.model),
            await self.pricing(),
            endpoint.trial,
        )

    def _identity(self, address: str, model: str) -> str:
        config = self._settings.config
        api = [] if config.provider == "openai" else [config.provider]
        return digest([address, model, config.extra_body, config.logprobs, config.prefill, *api])


def _log_failure(task: "asyncio.Task[JudgeConnection]") -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("The judge could not start. %s", error)
