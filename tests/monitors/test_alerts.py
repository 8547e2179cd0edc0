import asyncio
from datetime import timedelta
from itertools import count

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from gradewell.core.ids import now
from gradewell.jobs import engine
from gradewell.monitors import alerts
from gradewell.monitors.alerts import Watcher
from gradewell.settings import load_settings
from gradewell.store import deliveries
from gradewell.store.migrate import open_database
from gradewell.store.tables import grades
from tests.support.api import eventually, ok
from tests.support.scripted_judge import Raw, ScriptedJudge, error

SECRET = "whsec_" + "c2VjcmV0" * 4
ALERT = {"below": 3.5, "webhook": "ops"}
_numbers = count()


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setattr(engine, "_ALERT_SECONDS", 0.05)
    with ScriptedJudge() as server:
        server.says(Raw("", 204))
        yield server


@pytest.fixture
def watch(start, receiver):
    def begin(alert=ALERT):
        hooks = {"ops": {"url": receiver.url, "secret_env": "HOOK_SECRET"}}
        api = start({"webhooks": hooks}, work=True)
        body = {"name": "chat", "rubrics": ["helpfulness"], "alert": alert}
        ok(api.send_json("/v1/monitors", body), 201)
        return api

    return begin


def send(api, how_many, **metadata):
    items = [
        {
            "instruction": f"Question {next(_numbers)}",
            "response": "An answer.",
            "metadata": metadata,
        }
        for _ in range(how_many)
    ]
    ok(api.send_json("/v1/monitors/chat/items", {"items": items}), 202)


def grade(api, judge, verdict, how_many, **metadata):
    judge.says(f"Noted. [RESULT] {verdict}" if verdict else "I would rather not say.")
    send(api, how_many, **metadata)
    eventually(lambda: api.fetch("/v1/monitors/chat")["pending"] == 0)


def firing(api):
    return [alert["reason"] for alert in api.fetch("/v1/monitors/chat")["alerts"]]


def events(receiver, how_many):
    eventually(lambda: len(receiver.seen) >= how_many)
    return [(seen.headers["gradewell-event"], seen.body["reason"]) for seen in receiver.seen]


async def check(workers=1):
    """Returns the number of messages that are waiting afterwards."""
    async with open_database(load_settings().database_url) as database:
        await asyncio.gather(*(Watcher(database).check() for _ in range(workers)))
        return await database.read(deliveries.count)


async def spread_out(gap):
    """Dates the grades so far as if one had come after each `gap`."""

    def change(connection):
        ids = connection.scalars(sa.select(grades.c.id).order_by(grades.c.id.desc())).all()
        for age, grade_id in enumerate(ids):
            connection.execute(
                grades.update().filter_by(id=grade_id).values(created_at=now() - age * gap)
            )

    async with open_database(load_settings().database_url) as database:
        await database.write(change)


@pytest.mark.parametrize(
    ("gap", "expected"), [(timedelta(minutes=15), ["low_score"]), (timedelta(days=7), [])]
)
def test_a_quiet_monitors_window_is_lengthened_up_to_30_days(
    database_url, watch, judge, monkeypatch, gap, expected
):
    monkeypatch.setattr(engine, "_ALERT_SECONDS", 3600)
    api = watch()
    grade(api, judge, 1, 15)
    asyncio.run(spread_out(gap))
    asyncio.run(check())

    assert firing(api) == expected


def test_a_new_monitor_with_a_short_window_alerts_and_recovers_within_dozens(
    watch, judge, receiver
):
    api = watch(ALERT | {"below": 3, "window_minutes": 0.05})
    grade(api, judge, 5, 30)
    grade(api, judge, 2, 30)
    assert events(receiver, 1) == [("monitor.alerted", "low_score")]

    grade(api, judge, 4, 30)
    assert events(receiver, 2)[1:] == [("monitor.recovered", "low_score")]


def test_failed_grades_do_not_push_low_scores_out_of_the_window(watch, judge, monkeypatch):
    monkeypatch.setattr(engine, "_ALERT_SECONDS", 3600)
    monkeypatch.setattr(alerts, "_MOST_SCORES", 25)
    api = watch()
    grade(api, judge, 1, 15)
    asyncio.run(check())
    grade(api, judge, 4, 10)
    grade(api, judge, None, 15)
    asyncio.run(check())

    assert firing(api) == ["low_score", "judge_failing"]


def test_a_drop_alerts_once_and_recovers_once(database_url, watch, judge, receiver):
    api = watch()
    grade(api, judge, 4, 12)
    grade(api, judge, 1, 15)
    events(receiver, 1)
    grade(api, judge, 1, 5)
    asyncio.run(check())
    assert firing(api) == ["low_score"]
    grade(api, judge, 5, 30)

    assert events(receiver, 2) == [
        ("monitor.alerted", "low_score"),
        ("monitor.recovered", "low_score"),
    ]
    asyncio.run(check())
    assert firing(api) == []
    message = Webhook(SECRET).verify(receiver.seen[0].raw, receiver.seen[0].headers)
    assert message["text"].startswith("Monitor chat: helpfulness is below 3.5.")
    assert message["mean"] < 2


def test_several_workers_send_one_message(database_url, watch, judge, receiver, monkeypatch):
    monkeypatch.setattr(engine, "_ALERT_SECONDS", 3600)
    receiver.says(Raw("", 500))
    grade(watch(), judge, 1, 15)

    assert asyncio.run(check(workers=4)) == 1


def test_one_bad_trace_is_no_drop_and_removing_the_alert_ends_it(watch, judge, receiver):
    api = watch()
    grade(api, judge, 1, 20, trace_id="one")
    asyncio.run(check())
    assert firing(api) == []
    grade(api, judge, 1, 15)
    events(receiver, 1)
    ok(api.patch("/v1/monitors/chat", json={"alert": None}))

    eventually(lambda: firing(api) == [])


def test_grades_that_fail_are_an_alert_of_their_own_and_end_no_other(watch, judge, receiver):
    api = watch()
    grade(api, judge, 1, 15)
    events(receiver, 1)
    grade(api, judge, None, 12)

    assert events(receiver, 2)[1] == ("monitor.alerted", "judge_failing")
    assert firing(api) == ["low_score", "judge_failing"]
    grade(api, judge, 1, 50)
    assert events(receiver, 3)[2:] == [("monitor.recovered", "judge_failing")]


def test_a_judge_that_is_down_alerts_until_it_grades_again(watch, judge, receiver):
    api = watch()
    judge.says(error(402))
    send(api, 2)

    assert events(receiver, 1) == [("monitor.alerted", "judge_failing")]
    assert "judge_no_credit" in receiver.seen[0].body["text"]
    judge.says("Good. [RESULT] 5")
    ok(api.patch("/v1/monitors/chat", json={"sample": 1}))  # A change tries the judge at once.
    assert events(receiver, 2)[1] == ("monitor.recovered", "judge_failing")


def test_trying_a_judge_that_is_still_down_is_no_recovery(watch, judge, monkeypatch):
    monkeypatch.setattr(engine, "_ALERT_SECONDS", 3600)
    api = watch()
    grade(api, judge, 4, 2)
    judge.says(error(402))
    send(api, 2)
    eventually(lambda: api.fetch("/v1/monitors/chat")["problem"])
    asyncio.run(check())
    assert firing(api) == ["judge_failing"]
    monkeypatch.setattr(alerts, "_is_down", lambda batch: False)  # As when its batch is resumed.
    asyncio.run(check())

    assert firing(api) == ["judge_failing"]
