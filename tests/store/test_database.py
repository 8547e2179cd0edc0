import asyncio
import math
import threading
from datetime import timedelta
from types import NoneType

import pytest
import sqlalchemy as sa
from alembic import command
from sqlalchemy.exc import IntegrityError

from gradewell.core.errors import ConfigError, Unavailable
from gradewell.core.ids import now
from gradewell.store import grades, idempotency, tables
from gradewell.store.database import ping
from gradewell.store.idempotency import Claim
from gradewell.store.inserts import insert_rows, update_rows
from gradewell.store.migrate import alembic_config, open_database
from tests.support.postgres import free_port


def run(connection, statement):
    result = connection.execute(sa.text(statement))
    return result.scalar() if result.returns_rows else None


def schema(connection):
    """Every table's columns, keys and indexes, in whatever order they were added."""
    found, inspector = set(), sa.inspect(connection)
    for kind in ("columns", "pk_constraint", "foreign_keys", "unique_constraints", "indexes"):
        for (_, table), parts in getattr(inspector, f"get_multi_{kind}")().items():
            for part in parts if isinstance(parts, list) else [parts]:
                options = {k: str(v) for k, v in part.pop("dialect_options", {}).items()}
                found.add((table, kind, repr(part), repr(options)))
    if connection.dialect.name == "sqlite":
        found |= set(connection.exec_driver_sql("SELECT name, wr FROM pragma_table_list"))
    return found | {run(connection, "SELECT version_num FROM alembic_version")}


async def test_the_migrations_make_what_a_new_database_has(database_url):
    def migrate_from_nothing(connection):
        tables.metadata.drop_all(connection)
        run(connection, "DROP TABLE alembic_version")
        command.upgrade(alembic_config(connection), "head")

    async with open_database(database_url) as database:
        new = await database.write(schema)
        await database.change_schema(migrate_from_nothing)
        assert await database.write(schema) == new
        await database.write(run, "ALTER TABLE grades ADD COLUMN stray TEXT")
        assert len(await database.write(schema) - new) == 1


async def test_sqlite_needs_no_set_up_and_is_in_wal_mode(tmp_path):
    async with open_database(f"sqlite:///{tmp_path}/new/folder/data.db") as database:
        assert await database.read(run, "PRAGMA journal_mode") == "wal"


async def test_processes_that_start_together_migrate_once(database_url):
    async def start():
        async with open_database(database_url) as database:
            return await database.read(run, "SELECT count(*) FROM alembic_version")

    assert await asyncio.gather(*(start() for _ in range(4))) == [1] * 4


async def test_a_database_from_a_newer_release_is_refused(database_url):
    async with open_database(database_url) as database:
        await database.write(run, "UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(ConfigError, match=r"revision 9999.*Upgrade Gradewell"):
        async with open_database(database_url):
            pass


@pytest.mark.parametrize(
    "url", ["nonsense", "mysql://127.0.0.1/x", "sqlite://", "sqlite:///notes.txt", "down"]
)
async def test_a_bad_url_names_the_setting_and_not_the_password(url, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    if url == "down":
        url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x"

    with pytest.raises(ConfigError, match="GRADEWELL_DATABASE_URL") as caught:
        async with open_database(url):
            pass
    assert "hunter2" not in caught.value.message


async def test_a_failed_write_leaves_nothing(database_url):
    def fail_halfway(connection):
        idempotency.claim(connection, "p", "k", Claim("f", [], now()), None)
        raise ValueError("halfway")

    async with open_database(database_url) as database:
        with pytest.raises(ValueError, match="halfway"):
            await database.write(fail_halfway)
        assert await database.read(run, "SELECT count(*) FROM idempotency_keys") == 0


async def test_an_idempotency_key_is_free_after_a_day(database_url):
    first, second = Claim("one", ["a"], now()), Claim("two", ["b"], now())
    age = tables.idempotency_keys.update().values(created_at=now() - timedelta(hours=25))

    async with open_database(database_url) as database:
        assert await database.write(idempotency.claim, "p", "k", first, None) is None
        assert await database.write(idempotency.claim, "p", "k", second, None) == first
        await database.write(lambda connection: connection.execute(age).close())
        assert await database.write(idempotency.claim, "p", "k", second, None) is None
        await database.write(idempotency.forget_expired)
        assert await database.write(idempotency.claim, "p", "k", first, None) == second
        await database.write(lambda connection: connection.execute(age).close())
        await database.write(idempotency.forget_expired)
        assert await database.read(run, "SELECT count(*) FROM idempotency_keys") == 0


async def test_an_outage_is_a_typed_error_and_heals(postgres):
    async with open_database(postgres.new_database()) as database:
        await database.read(ping)
        postgres.stop()
        try:
            with pytest.raises(Unavailable):
                await database.read(ping)
        finally:
            postgres.start()
        assert await database.read(run, "SELECT 1") == 1


async def test_writes_at_once_share_a_transaction_and_one_fault_fails_no_other(database_url):
    sizes = []

    def add(connection, names):
        sizes.append(len(names))
        connection.execute(tables.workers.insert(), [{"id": one, "seen_at": 0} for one in names])

    async def all_of(names):
        writes = (database.write_together(add, name) for name in names)
        return await asyncio.gather(*writes, return_exceptions=True)

    async with open_database(database_url) as database:
        assert (await all_of("abc"), sizes) == ([None] * 3, [3])
        assert [type(one) for one in await all_of("dae")] == [NoneType, IntegrityError, NoneType]
        assert await database.read(run, "SELECT count(*) FROM workers") == 5


async def test_a_restart_between_two_queries_is_no_outage(postgres):
    async with open_database(postgres.new_database()) as database:
        await database.read(ping)
        await database.write(ping)
        postgres.stop()
        postgres.start()
        assert [await how(run, "SELECT 1") for how in (database.read, database.write)] == [1, 1]


async def test_look_ups_at_once_share_a_query_but_never_one_that_has_started(postgres):
    asked, go_on = [], threading.Event()

    def count(connection, table):
        asked.append(found := run(connection, f"SELECT count(*) FROM {table}"))
        go_on.wait(10)
        return found

    async with open_database(postgres.new_database()) as database:
        leaving, *early = (asyncio.create_task(database.look_up(count, "workers")) for _ in "abc")
        while not asked:
            await asyncio.sleep(0.01)
        leaving.cancel()
        await database.write(run, "INSERT INTO workers (id, seen_at) VALUES ('a', 0)")
        late = asyncio.create_task(database.look_up(count, "workers"))
        await asyncio.sleep(0)
        go_on.set()
        assert (await asyncio.gather(*early, late), asked) == ([0, 0, 1], [0, 1])


async def test_rows_written_together_keep_their_values_and_the_last_update_wins(database_url):
    table, text = tables.reservations, 'a "%s" \\u0000 \\ é 😀\n'
    row = {"key_id": text, "calls": 2**62, "tokens": 0, "cost_usd": 0.1 + 0.2, "until": now()}
    changes = [{"id": "b", "cost_usd": cost, "until": now()} for cost in (1.0, math.inf)]

    def stored(connection):
        return connection.execute(table.select().order_by(table.c.id)).mappings().all()

    async with open_database(database_url) as database:
        await database.write(insert_rows, table, [row | {"id": "a"}, row | {"id": "b"}])
        await database.write(update_rows, table, [*changes, changes[0] | {"id": "gone"}])
        assert await database.read(stored) == [row | {"id": "a"}, row | changes[1]]


async def test_postgresql_is_analyzed_only_after_a_large_load(postgres):
    known_rows = "SELECT reltuples FROM pg_class WHERE oid = 'grades'::regclass"
    async with open_database(postgres.new_database()) as database:
        for added, known in ((10, -1), (10_000, 0)):
            await database.write(grades.analyze_if_doubled, added)
            assert await database.read(run, known_rows) == known
