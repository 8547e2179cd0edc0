"""The service's log: one line for each record, with no secret and no graded text.

Gradewell's own messages hold names, ids and numbers. What it does not write itself may quote any
value, so an exception is logged without its message, and a library's record is cut to one line.
"""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, Literal

from gradewell.core.errors import ConfigError

LogFormat = Literal["json", "text"]
LogLevel = Literal["debug", "info", "warning", "error"]

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

events = logging.getLogger("gradewell.events")
"""What happens in a running service. A command or a user's program does not print these."""
events.addHandler(logging.NullHandler())
events.propagate = False


def event(message: str, level: int = logging.INFO, /, **fields: object) -> None:
    events.log(level, message, extra={"fields": fields})


def start(form: LogFormat | None, level: LogLevel, *, with_pid: bool = False) -> None:
    """Takes over the process's logging. With no `form`, a terminal gets text and the rest JSON."""
    as_text = form == "text" if form else sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(_Text() if as_text else _Json())
    # Below this level, the provider's library would log whole prompts.
    handler.addFilter(lambda record: _is_ours(record) or record.levelno >= logging.WARNING)
    if with_pid:
        handler.addFilter(_add_pid)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("gradewell").setLevel(level.upper())
    # It would repeat, at every try, what the one line about an outage has said.
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    events.propagate = True


def _add_pid(record: logging.LogRecord) -> bool:
    record.fields = {**getattr(record, "fields", {}), "pid": record.process}
    return True


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == "gradewell"


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    message = record.getMessage()
    found: dict[str, Any] = {
        "message": message if _is_ours(record) else message.strip().partition("\n")[0],
        "request_id": request_id.get(),
        **getattr(record, "fields", {}),
    }
    if record.exc_info and record.exc_info[1]:
        found["exception"] = _trace(record.exc_info[1])
    return {name: value for name, value in found.items() if value is not None}


def _trace(error: BaseException) -> str:
    """Each exception of the chain with its frames, the first cause first."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        inner = link.exceptions[0] if isinstance(link, BaseExceptionGroup) else None
        link = inner or link.__cause__ or link.__context__
    return "\n".join(
        "".join(traceback.format_tb(one.__traceback__)) + _describe_error(one)
        for one in reversed(chain)
    )


def _describe_error(error: BaseException) -> str:
    """The exception's type, with its message only where that cannot hold a user's text."""
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if isinstance(error, OSError) and error.strerror:
        return f"{name}: {error.strerror}"
    return f"{name}: {error.message}" if isinstance(error, ConfigError) else name


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        return json.dumps(head | _fields(record), default=str)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        message, trace = fields.pop("message"), fields.pop("exception", None)
        level = [f"{record.levelname.title()}:"] if record.levelno >= logging.WARNING else []
        pairs = [f"{name}={value}" for name, value in fields.items()]
        line = " ".join([self.formatTime(record, "%H:%M:%S"), *level, message, *pairs])
        return f"{line}\n{trace}" if trace else line
