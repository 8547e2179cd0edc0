"""A full disk, a lost database, a database from the future, and a process that is killed."""

import asyncio
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from gradewell.backend import open_backend
from gradewell.core.ids import now
from gradewell.live import saver
from gradewell.operations import health, retention
from gradewell.settings import load_settings
from gradewell.store import database
from gradewell.store.backups import back_up
from tests.support.api import ITEM, Api, batch_body, eventually, ok, refused
from tests.support.operating import Scrape, close, connected, every_row, holder, log_lines
from tests.support.processes import gradewell, running
from tests.support.scripted_judge import HANG, Gate

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def away(response):
    assert response.status_code == 503, response.text
    assert response.headers["retry-after"]
    return response


def test_a_full_disk_loses_no_acknowledged_grade_and_no_paid_reply(configure, judge):
    """No file of the process may grow past a limit, which SQLite meets as it would a full disk."""
    configure()
    with running("serve", "--port", "0") as server, Api(server.url) as api:
        acknowledged = [api.grade()]
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (2_000_000, resource.RLIM_INFINITY))
        while (reply := api.absolute(response="Long. " * 10_000, cache=False)).status_code == 201:
            acknowledged.append(reply.json())
        paid = judge.requests
        # Or else emptying SQLite's log would make room.
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))

        away(reply)
        away(api.absolute(response="Another."))
        away(api.post("/v1/batches", json=batch_body([ITEM | {"response": "Long. " * 50_000}])))
        refused(api.upload("large.csv", b"x" * 3_000_000), 503, "disk_full")
        away(api.get("/readyz"))
        assert (api.fetch("/healthz")["status"], Scrape(api)("database_up")) == ("ok", 0)
        assert len(api.fetch("/v1/grades")["data"]) == len(acknowledged) == paid - 1 > 2
        assert judge.requests == paid

        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: len(api.fetch("/v1/grades")["data"]) == paid)
        api.fetch("/readyz")
        assert len(log_lines(server, message="The database takes no writes.")) == 1

    with running("serve", "--port", "0") as server, Api(server.url) as api:
        assert [api.fetch(f"/v1/grades/{one['id']}") for one in acknowledged] == acknowledged


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


@on_postgresql
def test_postgresql_goes_away_with_a_call_in_flight(each_api, postgres, judge, monkeypatch):
    monkeypatch.setattr(saver, "_CALLER_WAITS_SECONDS", 0.1)
    close(api := each_api)
    first, _ = api.grade(), Scrape(api)
    judge.says(gate := Gate())
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(api.absolute, {"Idempotency-Key": "1"}, response="Five.")
        eventually(lambda: judge.in_flight)
        with stopped(postgres):
            gate.open = True

            refused(asked.result(), 503, "database_unavailable")
            for path in ("/readyz", "/v1/grades", "/rubrics"):
                away(api.get(path))
            away(api.get("/metrics", headers={"Authorization": "Bearer unknown"}))
            assert (Scrape(api)("database_up"), Scrape(api)("queue_items")) == (0, None)

    assert api.grade(response="Five.")["cached"]
    ok(api.absolute({"Idempotency-Key": "1"}, response="Five."), 201)
    assert api.fetch(f"/v1/grades/{first['id']}") == first
    assert (judge.requests, api.fetch("/readyz")["status"]) == (2, "ok")


@on_postgresql
def test_an_outage_leaves_nothing_set_aside_against_a_key(
    each_api, database_url, postgres, judge, monkeypatch
):
    monkeypatch.setattr(saver, "_CALLER_WAITS_SECONDS", 0.1)
    close(each_api)
    judge.says(gate := Gate())
    with holder(each_api, tokens_per_day=10_000) as api, ThreadPoolExecutor() as pool:
        asked = pool.submit(api.absolute)
        eventually(lambda: judge.in_flight)
        assert len(every_row(database_url)["reservations"]) == 1
        with stopped(postgres):
            gate.open = True
            away(asked.result())

        eventually(lambda: not every_row(database_url)["reservations"])


@on_postgresql
def test_a_frozen_postgresql_is_an_outage(each_api, postgres, monkeypatch):
    close(api := each_api)
    assert Scrape(api)("database_up") == 1
    with postgres.frozen(), monkeypatch.context() as hurried:
        hurried.setattr(health, "PROBE_SECONDS", 0.2)
        assert Scrape(api)("database_up") == 0
        hurried.setattr(database, "_LOOK_UP_SECONDS", 0.2)
        away(api.absolute())
        away(api.get("/readyz"))

    api.grade()


@on_postgresql
def test_postgresql_that_comes_back_empty_is_an_outage(each_api, database_url):
    with connected(database_url) as connection:
        connection.execute(sa.text("DROP SCHEMA public CASCADE"))

    away(each_api.absolute())
    away(each_api.get("/readyz"))


@contextmanager
def no_room(database_url, *tables):
    """PostgreSQL fails as it does on a full disk, but only for these tables."""
    with connected(database_url) as connection:
        connection.exec_driver_sql(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE EXCEPTION 'No space left' USING ERRCODE = 'disk_full'; END $$"
        )
        for table in (*tables, "probes"):
            connection.exec_driver_sql(
                f"CREATE TRIGGER no_room BEFORE INSERT OR UPDATE ON {table} EXECUTE FUNCTION "
                "no_room()"
            )
    yield
    with connected(database_url) as connection:
        connection.exec_driver_sql("DROP FUNCTION no_room CASCADE")


@on_postgresql
def test_bulk_requests_and_drafts_stop_spending_and_reads_go_on(
    database_url, start, judge, monkeypatch
):
    async def slowly(_):
        await asyncio.sleep(0.05)
        return "[RESULT] 4"

    monkeypatch.setattr(saver, "_CALLER_WAITS_SECONDS", 0.1)
    judge.says(slowly)
    close(admin := start(max_concurrency=2))
    with holder(admin, requests_per_minute=10_000) as api:
        with no_room(database_url, "calls"):
            away(api.post("/v1/grades/bulk", json=batch_body(200)))
            paid = judge.requests
            away(api.post("/v1/rubrics/draft", json={"criteria": "Is it kind?"}))
            assert judge.requests == paid < 200
        eventually(lambda: len(api.fetch("/v1/grades", limit=200)["data"]) == paid)
        with no_room(database_url, "api_keys"):
            api.fetch("/v1/grades")


@on_postgresql
def test_a_batch_stops_spending_though_small_writes_still_fit(database_url, start, judge):
    api = start(work=True, max_concurrency=4)
    with no_room(database_url, "calls"):
        batch = api.submit(150)
        eventually(lambda: api.get("/readyz").status_code == 503 and not judge.in_flight)
        paid = judge.requests
        time.sleep(1)  # Time in which to go wrong.
        refused(api.absolute(), 503, "disk_full")
        assert judge.requests <= paid + 4 < 150

    assert api.stopped(batch)["counts"]["graded"] == judge.requests == 150


def test_a_sqlite_file_that_is_taken_away_acknowledges_nothing(api, judge):
    first = api.grade()
    Path("home/gradewell.db").rename("elsewhere.db")
    away(api.absolute(response="Five."))
    away(api.get("/readyz"))
    assert judge.requests == 1

    Path("elsewhere.db").rename("home/gradewell.db")
    assert api.fetch(f"/v1/grades/{first['id']}") == first


@on_postgresql
def test_a_database_from_a_newer_release_is_refused_untouched(database_url, serving):
    with serving(work=True) as api:
        api.grade()
    with connected(database_url) as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    before = every_row(database_url)

    assert "revision 9999" in gradewell("serve", "--port", "0", status=2).stderr
    assert every_row(database_url) == before


def test_not_a_byte_of_a_newer_sqlite_file_changes(serving, monkeypatch, tmp_path):
    with serving():
        back_up(f"sqlite:///{tmp_path}/home/gradewell.db", Path("newer.db"))
    with closing(sqlite3.connect("newer.db")) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = '9999'")
    before = Path("newer.db").read_bytes()
    monkeypatch.setenv("GRADEWELL_DATABASE_URL", "sqlite:///newer.db")

    assert "Upgrade Gradewell" in gradewell("keys", "list", status=2).stderr
    assert Path("newer.db").read_bytes() == before


def test_a_killed_process_keeps_the_replies_of_an_unfinished_grade(each_api, judge, monkeypatch):
    judge.says("[RESULT] 4", "[RESULT] 4", HANG, "[RESULT] 5")
    with (
        running("serve", "--port", "0") as server,
        Api(server.url) as doomed,
        ThreadPoolExecutor() as pool,
    ):
        asked = pool.submit(doomed.absolute, samples=3)
        [grade] = eventually(lambda: each_api.fetch("/v1/grades")["data"])
        eventually(lambda: len(each_api.calls(grade["id"])) == 2)
        server.kill()
        assert asked.exception()

    assert each_api.grade(samples=3)["usage"]["calls"] == 1

    async def tidy(later):
        monkeypatch.setattr(retention, "now", lambda: now() + later)
        async with open_backend(load_settings()) as backend:
            await retention.clean_up(backend)
        return each_api.fetch(f"/v1/grades/{grade['id']}")

    assert asyncio.run(tidy(timedelta(minutes=50)))["status"] == "pending"
    settled = asyncio.run(tidy(timedelta(minutes=70)))
    assert (settled["error"]["code"], settled["score"]) == ("interrupted", None)
    assert settled["usage"]["calls"] == 2


@pytest.mark.parametrize("deleted", [False, True])
def test_a_grade_that_was_stored_early_ends_whole_or_stays_deleted(each_api, judge, deleted):
    close(each_api)
    judge.says("[RESULT] 4", gate := Gate())
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(each_api.grade, samples=2, human_score=4)
        [early] = eventually(lambda: each_api.fetch("/v1/grades")["data"])
        if deleted:
            ok(each_api.delete(f"/v1/grades/{early['id']}"), 204)
        gate.open = True
        grade = asked.result()

    assert (early["status"], early["score"], grade["score"]) == ("pending", None, 4)
    assert each_api.fetch("/v1/grades")["data"] == ([] if deleted else [grade])
    if not deleted:
        assert len(each_api.calls(grade["id"])) == 2
    assert each_api.fetch("/v1/keys")["data"][0]["usage"]["cost_usd_today"] == (
        pytest.approx(grade["usage"]["cost_usd"])
    )
