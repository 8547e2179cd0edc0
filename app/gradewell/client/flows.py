"""Sans-I/O operations, so that each is written once for the sync and the async client.

An operation is a generator that yields steps and does no I/O. Each client has its own way to
perform a step, and the decorators give the method the type that fits its client.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, overload

if TYPE_CHECKING:
    from httpx2 import Response

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Send:
    """A step that sends a request. The generator receives the response, or `NoReply`."""

    method: str
    path: str
    arguments: dict[str, Any]
    save_to: Path | None


@dataclass(frozen=True, slots=True)
class NoReply:
    reason: str
    may_have_arrived: bool


@dataclass(frozen=True, slots=True)
class Sleep:
    seconds: float


@dataclass(frozen=True, slots=True)
class Emit(Generic[T]):
    """A step that hands one value of a listing to the caller."""

    value: T


Flow = Generator[Send | Sleep, Any, T]
Stream = Generator[Send | Sleep | Emit[T], Any, None]
Reply: TypeAlias = "Response | NoReply | None"


class SyncDriver:
    def _perform(self, step: Send | Sleep) -> Reply:
        raise NotImplementedError

    def _run(self, flow: Flow[T]) -> T:
        reply = None
        try:
            while True:
                reply = self._perform(flow.send(reply))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def _stream(self, flow: Stream[T]) -> Iterator[T]:
        reply = None
        while step := _next(flow, reply):
            reply = None
            if isinstance(step, Emit):
                yield step.value
            else:
                reply = self._perform(step)


class AsyncDriver:
    async def _perform(self, step: Send | Sleep) -> Reply:
        raise NotImplementedError

    async def _run(self, flow: Flow[T]) -> T:
        reply = None
        try:
            while True:
                reply = await self._perform(flow.send(reply))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    async def _stream(self, flow: Stream[T]) -> AsyncIterator[T]:
        reply = None
        while step := _next(flow, reply):
            reply = None
            if isinstance(step, Emit):
                yield step.value
            else:
                reply = await self._perform(step)


class operation(Generic[P, T]):
    """Makes a generator a method that returns its result, or an awaitable of it."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Flow[T]]) -> None:
        self._flow = flow

    @overload
    def __get__(self, client: SyncDriver, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncDriver, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bound(self._flow, client, "_run")


class listing(Generic[P, T]):
    """Makes a generator a method that iterates over what it emits, with `for` or `async for`."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Stream[T]]) -> None:
        self._flow = flow

    @overload
    def __get__(self, client: SyncDriver, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: AsyncDriver, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bound(self._flow, client, "_stream")


def _bound(flow: Any, client: Any, driver: str) -> Any:
    @wraps(flow)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, driver)(flow(self, *args, **kwargs))

    return method.__get__(client) if client else method


def _next(flow: Stream[T], reply: Reply) -> Send | Sleep | Emit[T] | None:
    try:
        return flow.send(reply)
    except StopIteration:
        return None
