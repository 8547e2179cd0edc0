from datetime import datetime, timedelta

import pytest
from scipy import stats

from gradewell.live import immediate
from tests.support.api import items, number, refused
from tests.support.scripted_judge import error


def report_on(api, batch):
    return api.fetch(f"/v1/batches/{api.stopped(batch)['id']}/report")


def test_failures_are_counted_apart_and_the_mean_is_of_the_rest(working, judge):
    scores = [5, None, 4, 2, None, 4, 1, 5, None, 3]
    judge.says(lambda seen: f"[RESULT] {scores[number(seen)]}")
    given = [item | {"system": "old" if n < 5 else "new"} for n, item in enumerate(items(10))]
    report = report_on(working, working.submit(given, rubric={"criteria": "Apt?", "pass_score": 4}))

    graded = [score for score in scores if score]
    low, high = stats.ttest_1samp(graded, 0).confidence_interval()
    assert report["mean"]["judge"] == pytest.approx({"value": 24 / 7, "low": low, "high": high})
    assert report["counts"] == {"total": 10, "graded": 7, "failed": 3, "pending": 0}
    assert report["errors"] == {"unreadable_verdict": 3}
    assert report["distribution"] == {"1": 1, "2": 1, "3": 1, "4": 2, "5": 2}
    assert report["pass_rate"]["judge"]["value"] == pytest.approx(4 / 7)
    means = {name: one["mean"]["judge"]["value"] for name, one in report["systems"].items()}
    assert means == pytest.approx({"old": 11 / 3, "new": 13 / 4})


def test_the_mean_of_nothing_is_null(start, judge):
    api = start(work=True)
    judge.says(error(400, code="content_filter"))
    report = report_on(api, api.submit(2))

    assert (report["mean"]["judge"], report["counts"]["failed"]) == (None, 2)
    assert "no mean" in report["notes"][0]
    refused(api.get("/v1/batches/absent/report"), 404, "not_found")


def test_pairs_give_a_win_rate_for_a_and_for_each_system(start, judge):
    api = start(work=True)
    winners = ["A", "A", "tie", "B"]
    judge.says(lambda seen: f"[RESULT] {winners[number(seen)]}")
    pairs = [
        {
            "instruction": str(n),
            "response_a": f"Answer #{n}#",
            "response_b": "",
            "system_a": a,
            "system_b": b,
        }
        for n, (a, b) in enumerate(["xy", "xy", "xy", "yx"])
    ]
    report = report_on(api, api.submit(pairs, both_orders=False))

    assert (report["mean"]["judge"]["value"], report["distribution"]) == (
        0.625,
        {"A": 2, "B": 1, "tie": 1},
    )
    assert report["systems"]["x"]["mean"]["judge"]["value"] == 0.875
    assert report["systems"]["y"]["distribution"] == {"loss": 3, "tie": 1}


def test_mixed_scales_are_reported_on_the_normalized_score(api):
    api.grade()
    api.grade(instruction="Another", rubric={"criteria": "Apt?", "levels": {"0": "", "10": ""}})
    report = api.fetch("/v1/reports")

    assert (report["mean"]["judge"]["value"], report["scale"]) == (0.575, [0, 1])
    assert report["distribution"] == {"0.4": 1, "0.75": 1}


def test_trends_go_by_day_and_rubric(each_api, judge, monkeypatch):
    monday = datetime.fromisoformat("2026-03-02T23:30:00Z")
    for hours, rubric, score in [
        (0, "honesty", 1),
        (1, "honesty", 2),
        (2, "honesty", 5),
        (2, "clarity", 3),
    ]:
        monkeypatch.setattr(immediate, "now", lambda hours=hours: monday + timedelta(hours=hours))
        judge.says(f"[RESULT] {score}")
        each_api.grade(rubric=rubric, cache=False)

    def trend(**query):
        groups = each_api.fetch("/v1/reports", **query)["groups"]
        return [(g["start"][:10], g["key"], g["mean"]["judge"]["value"]) for g in groups]

    assert trend(interval="day", group_by="rubric") == [
        ("2026-03-02", "honesty", 1),
        ("2026-03-03", "clarity", 3),
        ("2026-03-03", "honesty", 3.5),
    ]
    assert trend(interval="month", rubric="clarity") == [("2026-03-01", None, 3)]
