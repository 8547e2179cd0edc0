"""Batches that are stored, claimed, loaded and saved together still keep apart."""

import asyncio
import io
import pickle

import pytest

from gradewell.batches import chunk_progress, key_pauses
from gradewell.batches.chunk_progress import ChunkSave, Progress
from gradewell.batches.random_order import RandomOrder
from gradewell.batches.storing import store_batch
from gradewell.core.errors import Unauthorized
from gradewell.core.ids import item_id, new_id, now
from gradewell.grading.save import UnsavedGrade
from gradewell.schemas.grades import Result
from gradewell.store import batches, chunks, grades, sampling
from gradewell.store.batch_record import BatchRecord
from gradewell.store.grades import GradeRecord
from gradewell.store.migrate import open_database
from tests.support.api import items, number


def grade_of(batch, position, status="pending"):
    grade_id, item = item_id(batch.id, position), {"instruction": "Hi"}
    return GradeRecord(grade_id, "p", batch.id, now(), "absolute", status, item, None, Result())


async def stored(database, pages, name=None, order=None):
    """A batch with one grade on each page."""
    batch = BatchRecord(new_id(), "p", "absolute", "judge", "", None, {}, name, total=pages)
    rows = [[grades.prepare(grade_of(batch, position))] for position in range(pages)]
    if order:
        order.add([row for [row] in rows])
        order.shuffle()
    return await store_batch(database, batch, io.BytesIO(b"".join(map(pickle.dumps, rows))), order)


def test_batches_in_one_job_have_their_own_rubrics_results_and_bills(each_api, start, judge):
    judge.says(lambda seen: f"Fine. [RESULT] {number(seen) % 5 + 1}")
    spans = [(0, 1, "helpfulness"), (1, 3, "honesty"), (3, 6, "helpfulness"), (6, 10, "honesty")]
    sent = [each_api.submit(items(10)[first:end], rubric=name) for first, end, name in spans]
    api = start(work=True)

    for batch, (first, end, name) in zip(map(api.stopped, sent), spans, strict=True):
        found = [(grade["rubric"]["name"], grade["score"]) for grade in api.results(batch)]
        assert found == [(name, n % 5 + 1) for n in range(first, end)]
        assert batch["counts"]["graded"] == batch["usage"]["calls"] == end - first
        assert batch["cap_used_usd"] == pytest.approx(batch["usage"]["cost_usd"])


async def test_a_batch_that_is_refused_as_it_is_stored_fails_no_other(database_url, monkeypatch):
    def refuse(connection, batch):
        if batch.name == "revoked":
            raise Unauthorized("This key was revoked.")

    monkeypatch.setattr(key_pauses, "refuse_if_revoked", refuse)
    async with open_database(database_url) as database:
        storing = (stored(database, 1), stored(database, 2, "revoked"), stored(database, 3))
        short, refusal, long = await asyncio.gather(*storing, return_exceptions=True)
        found = await database.read(grades.statuses, [item_id(long.id, n) for n in range(4)])
        claimable = await database.read(batches.claimable, None)

    assert isinstance(refusal, Unauthorized)
    assert {one.id for one in claimable} == {short.id, long.id}
    assert len(found) == 3


async def test_a_batch_keeps_its_random_order_when_stored_beside_one_without(database_url):
    def turns(connection, batch):
        return [grade.turn for grade in connection.execute(sampling.before(batch, batch.total))]

    async with open_database(database_url) as database:
        both = await asyncio.gather(stored(database, 3), stored(database, 3, order=RandomOrder()))
        assert [await database.read(turns, batch) for batch in both] == [[], [0, 1, 2]]


async def test_a_grade_that_an_old_and_a_new_owner_save_together_counts_once(database_url):
    async with open_database(database_url) as database:
        batch = await stored(database, 2)
        job_id = chunks.job_of((await database.write(chunks.add, batch, [0])).id)
        [old], [new] = [await database.write(chunk_progress.take_over, job_id) for _ in "12"]
        progress = Progress(grades=[UnsavedGrade(grade_of(batch, 0, "graded"))])
        saves = [ChunkSave(one.chunk, progress, (), True, False, False) for one in (old, new)]
        owned = await database.write(chunk_progress.save_progress, saves)

    assert [(owner, one.graded) for owner, one in owned.items()] == [(new.chunk.owner, 1)]
