import gc
import os
from contextlib import ExitStack, contextmanager

import hypothesis
import pytest
import yaml

from gradewell.judge.providers import provider_class
from gradewell.metrics.registry import REGISTERED
from gradewell.server import in_background
from gradewell.settings import load_settings
from tests.support.api import Api
from tests.support.databases import copy_if_missing, prepare
from tests.support.postgres import Postgres
from tests.support.scripted_judge import ScriptedJudge
from tests.support.shortcuts import all_shortcuts

PROVIDER_PREFIXES = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AWS_")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    """Keeps the collector off the libraries that the tests have imported, as the service does."""
    provider_class("openai")  # Or the first test to grade would spend its deadline on the import.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    with all_shortcuts():
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's data, configuration or provider keys."""
    for name in list(os.environ):
        if name.startswith(("GRADEWELL_", *PROVIDER_PREFIXES)):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("GRADEWELL_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    REGISTERED.clear()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres):
    prepare(url := postgres.new_database())
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    file = tmp_path_factory.mktemp("template") / "prepared.db"
    prepare(f"sqlite:///{file}")
    return file


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path, monkeypatch):
    """Runs the test on both databases. Only a test that uses `start` gets a prepared one."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/test.db"
    elif "start" in request.fixturenames:
        template = request.getfixturevalue("postgres_template")
        url = request.getfixturevalue("postgres").new_database(copy_of=template)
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
    """Serves within a `with` block, on a database that the service migrates itself."""

    @contextmanager
    def run(file=None, *, work=False, sqlite_template=None, **default):
        configure(file, **default)
        settings = load_settings()
        if sqlite_template:
            copy_if_missing(sqlite_template, settings)
        with in_background(settings, work=work) as running, Api(running.url) as client:
            yield client

    return run


@pytest.fixture
def start(serving, sqlite_template):
    """Serves until the test ends, on a copy of a prepared database."""
    with ExitStack() as stack:
        yield lambda file=None, **default: stack.enter_context(
            serving(file, sqlite_template=sqlite_template, **default)
        )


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
