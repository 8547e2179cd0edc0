"""What the fork server imports, and what each process that it forks runs.

Importing Gradewell and starting its first service take seconds. Forking a process that has done so
takes milliseconds.
"""

import gc
import os
import runpy
import signal
import sys
import threading
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from unittest import mock

from gradewell import cli
from gradewell.api.app import create_app
from gradewell.core.access import local_caller
from gradewell.server import in_background
from tests.support.databases import empty_home
from tests.support.shortcuts import all_shortcuts

_MODULES = (
    *(module.name for module in walk_packages(cli.__path__, "gradewell.cli.")),
    "gradewell.client",
    "gradewell.embedded",
    "gradewell.judge.providers.openai_chat.provider",
    "gradewell.monitors.otlp",
    "alembic.command",
    "anyio._backends._asyncio",
    "dbos",
    "httpcore2",
    "psycopg",
    "rich.progress",
    "scipy.special",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "uvicorn.protocols.http.auto",
    "uvloop",
)


def run_python(arguments, environment, stdin, stdout, stderr, *, fresh):
    """Becomes `python ARGUMENTS`, which start with -m or -c."""
    fresh = fresh or _read_at_start(environment) != _read_at_start(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(stdin.fileno(), 0)
    os.dup2(os.open(stdout, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(os.open(stderr, os.O_WRONLY | os.O_APPEND), 2)
    # A shell starts its background jobs with SIGINT ignored, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if fresh:
        os.execv(sys.executable, [sys.executable, *arguments])
    sys.stdin = os.fdopen(0)
    sys.path.insert(0, str(Path.cwd()))
    option, program, *rest = arguments
    sys.argv = [option, *rest]
    if option == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


def _read_at_start(environment):
    """The variables that an interpreter reads only as it starts, and a fork would miss."""
    names = [name for name in environment if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))]
    return {name: environment[name] for name in names}


def _warm_up():
    """Fills the caches of templates, YAML and SQL, as a process's first service does."""
    with empty_home() as settings, in_background(settings, local_caller(), work=True):
        pass
    create_app(mock.Mock(), mock.Mock()).openapi()  # This analyses every route.
    assert threading.active_count() == 1, "A fork would wait for threads that it does not have."


gc.disable()
for _module in _MODULES:
    import_module(_module)
_shortcuts = ExitStack()  # It is never closed.
_shortcuts.enter_context(all_shortcuts())
_warm_up()
gc.freeze()
gc.enable()
