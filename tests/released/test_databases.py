"""What each release stored opens whole in this one, and its unfinished work is finished."""

import asyncio
import gzip
import json
from pathlib import Path
from textwrap import wrap

import psycopg
import pytest
import sqlalchemy as sa

from gradewell import __version__
from gradewell.core.text import as_text
from gradewell.store import tables
from gradewell.store.grades import delete, find_all, prepare
from gradewell.store.items import grades_with_metadata
from gradewell.store.migrate import open_database
from gradewell.store.report_columns import kind_of
from tests.released.cache_scene import stand_in_for_the_judge
from tests.released.scene import HALF_RUN, SERVED, SLOTS, answer, configuration
from tests.support.api import Api, eventually, number, ok, refused
from tests.support.batch_provider import BatchProvider, Job
from tests.support.browser import Visitor
from tests.support.operating import connected, every_row
from tests.support.processes import Process
from tests.support.scripted_judge import ScriptedJudge

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/sqlite.gz"))
MORE_GRADES = 2100
"""More than the migration moves at once."""


def kept(now, then):
    """`now`, without the fields that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: kept(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(kept, now, then))
    return now


@pytest.fixture
def record(request, database_url):
    kind = database_url.partition(":")[0]
    content = gzip.decompress((HERE / request.param / f"{kind}.gz").read_bytes())
    if kind == "sqlite":
        Path("test.db").write_bytes(content)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(content)
    return json.loads((HERE / request.param / f"{kind}.json").read_text())


@pytest.fixture
def judge():
    with BatchProvider() as server:
        yield server


async def migrate(url):
    async with open_database(url):
        pass


@pytest.mark.parametrize("record", RELEASES, indirect=True)
def test_it_opens_whole_and_finishes(record, database_url, serving, judge, monkeypatch):
    asyncio.run(migrate(database_url))
    rows = {table: len(found) for table, found in every_row(database_url).items()}
    before = {table: count for table, count in record["rows"].items() if table != "grade_tags"}
    assert kept(rows, before) == before
    assert rows["item_tags"] >= record["rows"].get("grade_tags", 0)

    monkeypatch.setenv("HOOK_SECRET", "secret")
    monkeypatch.setenv("GRADEWELL_WORKER_TIMEOUT_SECONDS", "2")
    stand_in_for_the_judge(judge, monkeypatch)
    judge.says(answer)
    if job := record.get("provider_job"):
        judge.jobs[job["id"]] = Job(**job)
        judge.finish(judge.jobs[job["id"]])
    with (
        ScriptedJudge() as hook,
        serving(configuration(judge, hook.url), work=True, **SLOTS) as stranger,
        Api(stranger.base_url, record["key"]) as api,
        Api(stranger.base_url, record["revoked_key"]) as revoked,
        Visitor(stranger.base_url) as person,
    ):
        for path, reply in record["replies"].items():
            assert kept(api.fetch(path), reply) == reply, path
        for caller in (stranger, revoked):
            refused(caller.get("/v1/grades"), 401, "unauthorized")
        person.cookies["gw_session"] = record["session"]
        assert "annotator 1" in person.get("/rubrics").text

        batch = api.stopped(record["batch"])
        grades = api.results(batch)
        assert (batch["status"], batch["counts"]["graded"]) == ("completed", HALF_RUN)
        before = [grades[one["position"]] for one in record["graded"]]
        assert kept(before, record["graded"]) == record["graded"]
        assert sum(number(seen) is not None for seen in judge.seen) == HALF_RUN - SERVED
        eventually(lambda: api.fetch(f"/v1/grades/{record['background']['id']}")["score"] == 4)
        assert eventually(lambda: hook.seen)[0].headers["gradewell-event"] == "grade.graded"
        if job:
            assert api.stopped(record["provider_batch"])["counts"]["graded"] == 2
            assert list(judge.jobs) == [job["id"]]
        for one in api.fetch("/v1/batches")["data"]:
            assert ok(api.get(f"/v1/batches/{one['id']}/report"))["counts"] == one["counts"]


PAUSED_UPGRADE = """
import asyncio, sys, time
import sqlalchemy as sa
from gradewell.store.migrate import open_database

@sa.event.listens_for(sa.Engine, "before_cursor_execute")
def pause(connection, cursor, statement, *_):
    if "CREATE TABLE item_tags" in statement:
        print("The items have moved.", flush=True)
        time.sleep(600)

asyncio.run(open_database(sys.argv[1]).__aenter__())
"""


@pytest.mark.parametrize("record", ["0.1.0"], indirect=True)
def test_an_upgrade_that_is_killed_halfway_loses_nothing(record, database_url, caplog):
    odd = {"n": 1e-7, "of": ["é", {"a": None}], "long": "é" * 500}
    item = json.dumps({"response": "r" * 1000, "metadata": odd}, separators=(",", ":"))
    with connected(database_url) as connection:
        grades = sa.Table("grades", sa.MetaData(), autoload_with=connection)
        model = connection.execute(grades.select().filter_by(batch_id=None)).mappings().first()
        more = [{**model, "id": f"{n:032x}", "item": item} for n in range(MORE_GRADES)]
        connection.execute(grades.insert(), more)
        texts = dict(connection.execute(sa.select(grades.c.id, grades.c.item)).all())
    before = every_row(database_url)

    Path("log").touch()
    with Process(["-c", PAUSED_UPGRADE, database_url], "log", "log") as upgrade:
        upgrade.wait_for("The items have moved.")
    if database_url.startswith("sqlite"):
        assert Path("test.db-wal").stat().st_size > 1_000_000

    assert every_row(database_url) == before
    asyncio.run(migrate(database_url))
    assert "Upgrading the database" in caplog.text
    with connected(database_url) as connection:
        stored = sa.select(tables.grades.c.id, tables.items.c.content).join(tables.items)
        assert dict(connection.execute(stored).all()) == texts
        for key, value in odd.items():
            found = connection.scalars(grades_with_metadata(key, as_text(value))).all()
            assert len(found) == MORE_GRADES
        migrated = connection.execute(tables.grades.select().order_by("id")).mappings().all()
        for row, record in zip(migrated, find_all(connection, list(texts)), strict=True):
            assert row["kind"] == kind_of(row)
            new = prepare(record).grade["tag_hashes"]
            assert sorted(wrap(row["tag_hashes"], 16)) == sorted(wrap(new, 16))
    assert len(every_row(database_url)["calls"]) == len(before["calls"])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("record", RELEASES, indirect=True)
def test_an_upgrade_leaves_no_stray_copy_of_a_text(record, database_url):
    text = "Grüße, 你好".encode()
    assert text in Path("test.db").read_bytes()

    def delete_all(connection):
        delete(connection, connection.scalars(sa.select(tables.grades.c.id)).all())

    async def upgrade_and_delete():
        async with open_database(database_url) as database:
            await database.write(delete_all)

    asyncio.run(upgrade_and_delete())
    assert text not in Path("test.db").read_bytes()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_each_release_is_recorded_with_every_kind_of_record(kind):
    for release in RELEASES:
        rows = json.loads((HERE / release / f"{kind}.json").read_text())["rows"]
        known = [name for name in tables.metadata.tables if name in rows or release == __version__]
        on_disk = {"uploads", "upload_parts"} if kind == "sqlite" else set()

        assert {name for name in known if not rows.get(name)} - on_disk == {"probes"}
        assert rows["workflow_status"]
    assert __version__ in RELEASES or ".dev" in __version__
