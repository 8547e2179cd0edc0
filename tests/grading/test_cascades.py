"""At a tolerance of 0.25 a pilot is 40 items, and may hold five disagreements."""

import json
from collections import Counter

import pytest

from gradewell.core.errors import ConfigError
from gradewell.schemas.cascades import BatchCascade
from tests.support.api import eventually, items, number, ok, warnings
from tests.support.processes import gradewell, running
from tests.support.scripted_judge import Gate, by_rubric, error, weighed

ITEMS, PILOT = 70, 40


def is_hard(n):
    return n % 3 == 0


def small(seen):
    """Wrong and unsure on the hard items."""
    return weighed(2, {2: 0.6, 4: 0.4}) if is_hard(number(seen)) else weighed(4, {4: 0.9, 2: 0.1})


def judges(judge):
    both = {
        name: {"url": judge.url, "model": name, "price": {"input": price, "output": price}}
        for name, price in (("small", 1), ("large", 10))
    }
    for one in both.values():
        one["max_attempts"] = 1
    return {"judges": both | {"thrifty": {"cascade": ["small", "large"], "tolerance": 0.25}}}


def script(judge, first=small, second=None):
    steps = {"small": first, "large": second or by_rubric()}
    judge.says(lambda seen: steps[seen.body["model"]](seen))


def asked(judge, model):
    return Counter(number(seen) for seen in judge.seen if seen.body["model"] == model)


def routes(grades):
    return Counter(grade["cascade"]["route"] for grade in grades)


@pytest.fixture
def api(start, judge):
    script(judge)
    return start(judges(judge), work=True)


def run(api, given=ITEMS, **options):
    batch = api.stopped(api.submit(given, judge="thrifty", **options))
    return batch, api.results(batch)


def test_a_pilot_certifies_a_threshold_and_only_the_unsure_go_on(database_url, api, judge):
    batch, grades = run(api)
    pilot = {grade["position"] for grade in grades if grade["cascade"]["route"] == "pilot"}
    escalated = {n for n in range(ITEMS) if is_hard(n)} - pilot
    kept = api.fetch("/v1/grades", batch=batch["id"], judge="small", limit=100)["data"]
    groups = api.fetch(f"/v1/batches/{batch['id']}/report", group_by="judge")["groups"]
    unsure = grades[min(escalated)]

    assert [batch["cascade"][key] for key in ("certified", "threshold", "pilot", "escalated")] == [
        True,
        pytest.approx(0.9),
        PILOT,
        len(escalated),
    ]
    assert len(pilot) == PILOT
    assert pilot != set(range(PILOT))
    assert {grade["score"] for grade in grades} == {4}
    assert asked(judge, "small") == Counter(range(ITEMS))
    assert asked(judge, "large") == Counter(pilot | escalated)
    assert {grade["position"] for grade in kept} == set(range(ITEMS)) - pilot - escalated
    assert kept[0]["judge"] == {"name": "small", "model": "small"}
    assert {group["key"]: group["counts"]["graded"] for group in groups} == {
        "small": len(kept),
        "large": ITEMS - len(kept),
    }
    assert unsure["judge"] == {"name": "large", "model": "large"}
    assert (unsure["cascade"]["first_verdict"], unsure["usage"]["calls"]) == (2, 2)
    assert [(call["judge"], call["verdict"]) for call in api.calls(unsure["id"])] == [
        ("small", 2),
        ("large", 4),
    ]
    assert sum(grade["usage"]["cost_usd"] for grade in grades) == pytest.approx(
        batch["usage"]["cost_usd"]
    )
    assert f"After the pilot, {len(escalated)} went to" in api.get(f"/batches/{batch['id']}").text
    assert "was not sure enough" in api.get(f"/grades/{unsure['id']}").text

    again = api.stopped(ok(api.post("/v1/batches", json={"from_batch": batch["id"]}), 202))
    assert (again["usage"]["calls"], again["cascade"]) == (0, batch["cascade"])


def test_the_pilot_is_drawn_from_all_instructions(api):
    _, grades = run(api, [one | {"instruction": f"Q{n // 35}"} for n, one in enumerate(items(70))])
    in_pilot = Counter(one["instruction"] for one in grades if one["cascade"]["route"] == "pilot")

    assert min(in_pilot["Q0"], in_pilot["Q1"]) > 12


def test_a_confidently_wrong_judge_is_not_paid_after_the_pilot(api, judge):
    script(judge, lambda seen: weighed(v := 2 if number(seen) % 2 else 4, {v: 0.99, 3: 0.01}))
    batch, grades = run(api)

    assert [batch["cascade"][key] for key in ("certified", "threshold", "escalated")] == [
        False,
        None,
        ITEMS - PILOT,
    ]
    assert asked(judge, "small").total() == PILOT
    assert {(grade["judge"]["name"], grade["score"]) for grade in grades} == {("large", 4)}
    assert api.grade(judge="thrifty")["cascade"]["route"] == "uncertified"


def test_a_batch_too_small_for_a_pilot_goes_to_the_second_judge(api, judge):
    batch, _ = run(api, 5)

    assert (batch["cascade"]["pilot"], batch["cascade"]["escalated"]) == (0, 5)
    assert warnings(batch) == ["too_few_for_pilot"]
    assert not asked(judge, "small")


def test_other_grades_use_the_last_threshold_for_the_same_setup(api, judge):
    def judged_by(n, **options):
        return api.grade(judge="thrifty", response=f"Answer #{n}#", **options)["judge"]["name"]

    assert (judged_by(100), asked(judge, "small").total()) == ("large", 0)
    assert run(api, PILOT)[0]["cascade"]["certified"]
    assert (judged_by(101), judged_by(102)) == ("small", "large")
    assert judged_by(103, rubric="clarity") == "large"
    assert judged_by(103, template="absolute_rubric_last") == "large"
    assert judged_by(103, feedback=False) == "large"

    body = {"items": items(106)[104:], "rubric": "helpfulness", "judge": "thrifty"}
    bulk = ok(api.post("/v1/grades/bulk", json=body))["data"]
    later = ok(api.absolute(judge="thrifty", response="Answer #106#", background=True), 202)
    assert [grade["judge"]["name"] for grade in bulk] == ["small", "large"]
    eventually(lambda: api.fetch(f"/v1/grades/{later['id']}")["judge"]["name"] == "small")

    script(judge, lambda _: error(500))
    rescued = api.grade(judge="thrifty", response="Answer #107#")
    assert (rescued["score"], rescued["cascade"]["route"]) == (4, "first_failed")
    assert warnings(rescued) == ["first_judge_failed"]


def test_a_first_judge_that_is_down_pauses_nothing(api, judge):
    script(judge, lambda _: error(401))
    batch, _ = run(api)

    assert (batch["counts"]["graded"], batch["cascade"]["certified"]) == (ITEMS, False)
    assert warnings(batch) == ["first_judge_failed"]


def test_without_probabilities_three_samples_must_agree(api, judge):
    def wavering(seen):
        n = number(seen)
        return f"[RESULT] {asked(judge, 'small')[n] if is_hard(n) else 4}"

    script(judge, wavering)
    batch, grades = run(api, params={"temperature": 0})

    assert batch["cascade"]["threshold"] == 1
    assert set(asked(judge, "small").values()) == {3}
    assert {grade["score"] for grade in grades} == {4}
    assert routes(grades)["kept"] == ITEMS - PILOT - batch["cascade"]["escalated"] > 0
    kept = next(grade for grade in grades if grade["judge"]["name"] == "small")
    assert sorted(call["params"]["temperature"] for call in api.calls(kept["id"])) == [0, 1, 1]


def test_without_probabilities_both_orders_must_agree(api, judge):
    def fair(seen):
        return (
            f"[RESULT] {'A' if seen.prompt.index('Answer #') < seen.prompt.index('Worse') else 'B'}"
        )

    script(judge, lambda seen: "[RESULT] A" if is_hard(number(seen)) else fair(seen), fair)
    pairs = [
        {"instruction": one["instruction"], "response_a": one["response"], "response_b": "Worse"}
        for one in items(ITEMS)
    ]
    batch, grades = run(api, pairs)

    assert batch["cascade"]["threshold"] == 1
    assert set(asked(judge, "small").values()) == {2}
    assert {grade["winner"] for grade in grades} == {"A"}
    assert routes(grades)["kept"] > 0


@pytest.mark.parametrize("one_call", [False, True])
def test_each_rubric_has_its_own_threshold(api, judge, one_call):
    script(judge, by_rubric(lambda text, _: f"[RESULT] {4 if 'easy' in text else 1}"))
    rubrics = {name: f"Is it {name} to read?" for name in ("easy", "hard", "slow")}
    batch, grades = run(api, 50, rubric=None, rubrics=rubrics, one_call=one_call)
    after = [grade for grade in grades if grade["cascade"]["route"] != "pilot"]

    assert {name: one["threshold"] for name, one in batch["cascade"]["rubrics"].items()} == {
        "easy": 1,
        "hard": None,
        "slow": None,
    }
    assert (batch["cascade"]["pilot"], batch["cascade"]["escalated"]) == (PILOT, 10)
    assert Counter((one["rubric"]["name"], one["judge"]["name"]) for one in after) == {
        ("easy", "small"): 10,
        ("hard", "large"): 10,
        ("slow", "large"): 10,
    }
    assert asked(judge, "large").total() == (50 if one_call else 3 * PILOT + 2 * 10)
    assert batch["usage"]["calls"] == len(judge.seen)


def test_a_cap_and_a_retry_pay_for_nothing_twice(api, judge):
    script(judge, second=lambda seen: "Hm." if (number(seen) or 1) % 9 == 0 else "[RESULT] 4")
    batch, _ = run(api, max_cost_usd=0.1)
    assert (batch["status_code"], batch["cascade"]["in_pilot"]) == ("cost_cap", True)
    assert batch["usage"]["cost_usd"] <= 0.1

    ok(api.patch(f"/v1/batches/{batch['id']}", json={"remove_cap": True}))
    done = api.stopped(batch, "resume")
    script(judge)
    retried = api.stopped(batch, "retry")

    assert (done["counts"]["failed"], retried["counts"]["failed"]) == (7, 0)
    assert retried["cascade"] == done["cascade"]
    assert routes(api.results(batch))["pilot"] == PILOT
    assert asked(judge, "small") == Counter(range(ITEMS))


def test_it_stops_at_a_precision_and_resumes(api):
    batch, _ = run(api, 120, precision=0.5)
    assert (batch["status_code"], batch["cascade"]["certified"]) == ("precision_reached", True)

    done = api.stopped(batch, "resume")
    assert done["counts"]["graded"] == 120
    assert routes(api.results(done))["unsure"] == done["cascade"]["escalated"] > 0


def test_a_worker_killed_in_the_pilot_loses_no_stored_reply(start, judge):
    gate = Gate()
    script(judge, second=gate)
    api = start(judges(judge))
    batch = api.submit(ITEMS, judge="thrifty")
    with running("worker") as worker:
        eventually(lambda: api.fetch(f"/v1/batches/{batch['id']}")["usage"]["calls"] > 2)
        worker.kill()
    stored = [grade["position"] for grade in api.results(batch) if api.calls(grade["id"])]
    gate.open = True
    with running("worker"):
        done = api.stopped(batch)

    assert (done["counts"]["graded"], done["cascade"]["certified"]) == (ITEMS, True)
    assert {asked(judge, "small")[n] for n in stored} == {1}
    assert routes(api.results(done))["pilot"] == PILOT


def test_the_command_says_what_the_pilot_found(configure, judge, tmp_path):
    configure(judges(judge))
    script(judge)
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, items(ITEMS))))
    done = gradewell("batch", "items.jsonl", "--rubric", "helpfulness", "--judge", "thrifty")
    judge.says("[RESULT] 4")
    doctor = gradewell("doctor", "--judge", "thrifty", status=1)  # It cannot compare a pair.
    said = " ".join(done.stdout.split())

    assert 'A pilot of 40 items found the judge "small" safe from a confidence of 0.9.' in said
    assert "Judge thrifty: a cascade of small, then large" in doctor.stdout


@pytest.mark.parametrize(
    ("threshold", "shown"), [(0.610785, "0.61"), (0.999972, "0.99997"), (1, "1")]
)
def test_its_sentence_rounds_a_threshold_but_never_up_to_one(threshold, shown):
    safe = {"certified": True, "threshold": threshold}
    setup = {"first": "small", "second": "default", "tolerance": 0.1, "pilot": 250}
    found = BatchCascade(**safe, **setup, in_pilot=False, rubrics={"tone": safe, "facts": {}})

    assert f'a confidence of {shown} for "tone", and never for "facts".' in found.sentence


def test_it_is_listed_with_its_members(api):
    listed = api.fetch("/v1/judges")["data"][-1]

    assert [listed[key] for key in ("name", "cascade", "tolerance", "panel")] == [
        "thrifty",
        ["small", "large"],
        0.25,
        None,
    ]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"cascade": ["default", "nobody"]}, "nobody is not a single judge"),
        ({"cascade": ["default", "thrifty"]}, "thrifty is not a single judge"),
        ({"cascade": ["default", "default"]}, "names two judges"),
        ({"cascade": ["default", "other"], "model": "m"}, "takes no model"),
        ({"cascade": ["default", "other"], "tolerance": 5}, "tolerance"),
        ({"model": "m", "tolerance": 0.1}, "tolerance is for a cascade"),
    ],
)
def test_a_faulty_cascade_is_refused(start, config, message):
    with pytest.raises(ConfigError, match=message):
        start({"judges": {"thrifty": config}})
