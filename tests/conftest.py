import gc
import os
from contextlib import ExitStack, contextmanager

import pytest
import yaml
from hypothesis import settings

from gradewell.metrics.registry import REGISTERED
from gradewell.server import in_background
from gradewell.settings import load_settings
from tests.support.api import Api
from tests.support.postgres import Postgres
from tests.support.scripted_judge import ScriptedJudge

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keeps the collector off the libraries that the tests have imported, as the service does."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's data, configuration or provider keys."""
    for name in list(os.environ):
        if name.startswith(("GRADEWELL_", "OPENAI_", "AZURE_OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GRADEWELL_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    REGISTERED.clear()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path, monkeypatch):
    """Runs the test on both databases."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/test.db"
    else:
        url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("GRADEWELL_DATABASE_URL", url)
    return url


@pytest.fixture
def judge():
    with ScriptedJudge() as server:
        yield server


@pytest.fixture
def configure(judge, tmp_path):
    """Writes gradewell.yaml. Keyword arguments go to the default judge, which is scripted."""

    def write(file=None, **default):
        scripted = {"url": judge.url, "model": "scripted", "price": {"input": 2, "output": 10}}
        file = dict(file or {})
        file["judges"] = {"default": scripted | default} | file.get("judges", {})
        (tmp_path / "gradewell.yaml").write_text(yaml.safe_dump(file))

    return write


@pytest.fixture
def serving(configure):
    @contextmanager
    def run(file=None, *, work=False, **default):
        configure(file, **default)
        with in_background(load_settings(), work=work) as running, Api(running.url) as client:
            yield client

    return run


@pytest.fixture
def start(serving):
    with ExitStack() as stack:
        yield lambda file=None, **default: stack.enter_context(serving(file, **default))


@pytest.fixture
def api(start):
    return start()


@pytest.fixture
def each_api(database_url, start):
    """The service, on each database."""
    return start()


@pytest.fixture
def working(database_url, start):
    """The service with its worker, on each database."""
    return start(work=True)
