import csv
import io

import pytest

from gradewell.batches import input_columns, intake, results, storing
from gradewell.core.errors import Unavailable
from tests.datasets.files import read
from tests.support.api import batch_body, items, number, ok, refused, warnings

PATH = "/v1/batches"


def nothing_stored(api):
    return api.fetch(PATH)["data"] == api.fetch("/v1/grades")["data"] == []


def test_a_batch_grades_every_item_once_and_streams_them_in_order(working, judge, monkeypatch):
    monkeypatch.setattr(intake, "_PAGE_GRADES", 10)
    monkeypatch.setattr(results, "_PAGE_ITEMS", 25)
    judge.says(lambda seen: f"Fine. [RESULT] {number(seen) % 5 + 1}")
    batch = working.stopped(working.submit(65, name="nightly"))
    grades = working.results(batch)

    assert (batch["status"], batch["name"]) == ("completed", "nightly")
    assert batch["counts"] == {"total": 65, "graded": 65, "failed": 0, "pending": 0}
    assert [(g["position"], g["score"]) for g in grades] == [(n, n % 5 + 1) for n in range(65)]
    assert batch["usage"]["calls"] == len(judge.seen) == 65
    assert batch["usage"]["cost_usd"] == pytest.approx(sum(g["usage"]["cost_usd"] for g in grades))
    assert working.fetch(f"/v1/grades/{grades[7]['id']}") == grades[7]
    assert "criteria" in working.fetch(f"/v1/grades/{grades[7]['id']}/setup")["rubric"]
    page = working.fetch("/v1/grades", batch=batch["id"], limit=3)
    page = working.fetch("/v1/grades", batch=batch["id"], limit=3, cursor=page["next_cursor"])
    assert page["data"] == grades[3:6]


def test_batches_and_single_grades_share_one_prompt_and_one_cache(start, judge):
    api = start(work=True)
    api.grade(**items(1)[0])
    grades = api.results(api.stopped(api.submit(2)))

    assert ([grade["cached"] for grade in grades], len(judge.seen)) == ([True, False], 2)
    assert api.calls(grades[0]["id"])[0]["cached"] is True
    assert api.grade(**items(2)[1])["cached"] is True


def test_an_items_own_rubric_wins_over_the_list(start):
    api = start(work=True)
    given = items(3)
    given[1]["rubric"] = "clarity"
    batch = api.stopped(api.submit(given, rubric=["honesty", "honesty", "Is it apt?"]))

    assert [g["rubric"]["name"] for g in api.results(batch)] == ["honesty", "clarity", None]


def test_a_batch_keeps_the_versions_that_it_started_with(serving, judge):
    with serving() as api:
        batch = api.submit(2, rubric="honesty")
        assert [g["status"] for g in api.results(batch)] == ["pending"] * 2
        ok(api.put("/v1/rubrics/honesty", json={"rubric": "Something else"}))
        ok(api.delete("/v1/rubrics/honesty"), 204)
    with serving(work=True) as api:
        assert [g["rubric"]["version"] for g in api.results(api.stopped(batch))] == [1, 1]
    assert "Something else" not in judge.seen[0].prompt


def test_every_fault_is_listed_by_row_and_nothing_is_left(each_api, judge):
    given = items(5)
    del given[1]["response"]
    given[3] |= {"rubric": "absent"}
    given[4] = "text"
    problem = refused(each_api.post(PATH, json=batch_body(given)), 422, "invalid_request")

    assert [(fault["row"], fault["field"]) for fault in problem["errors"]] == [
        (2, "items.1.response"),
        (4, "items.3.rubric"),
        (5, "items.4"),
    ]
    assert nothing_stored(each_api)


def test_bad_requests_are_refused_before_any_call(api):
    needs_topic = {"source": "{{ instruction }}{{ response }}{{ rubric }}{{ fields.topic }}"}
    for body, code, said in [
        (batch_body([]), "no_items", "no items"),
        (batch_body(3, rubric=["honesty"] * 2), "invalid_request", "3 items but 2 rubrics"),
        (batch_body(1, rubric=None), "invalid_request", "rubric is required"),
        (batch_body(1, mode="relative"), "invalid_request", "response"),
        (batch_body(1, template=needs_topic), "invalid_template", "Row 1"),
        (batch_body(1, webhook="http://127.0.0.1/"), "unknown_webhook", "none"),
        (batch_body(1, from_batch="x"), "invalid_request", "either"),
    ]:
        assert said in refused(api.post(PATH, json=body), 422, code)["detail"]
    assert nothing_stored(api)


def test_a_batch_that_cannot_be_stored_whole_is_removed(each_api, monkeypatch):
    add, pages = storing.grades.add, []

    def fail_on_the_third(connection, page):
        pages.append(page)
        if len(pages) == 3:
            raise Unavailable("The disk is full.")
        add(connection, page)

    monkeypatch.setattr(intake, "_PAGE_GRADES", 2)
    monkeypatch.setattr(storing.grades, "add", fail_on_the_third)

    refused(each_api.post(PATH, json=batch_body(9)), 503, "database_unavailable")
    assert nothing_stored(each_api)


def test_a_dry_run_estimates_and_stores_nothing(api, judge):
    pairs = [{"instruction": "Hi", "response_a": "x" * 4000, "response_b": "y"}] * 5
    estimate = ok(api.post(PATH, json=batch_body(pairs, dry_run=True, samples=3)))

    assert (estimate["mode"], estimate["items"], estimate["calls"]) == ("relative", 5, 30)
    assert 30 * 1000 < estimate["prompt_tokens"] < 30 * 1600
    by_price = (estimate["prompt_tokens"] * 2 + estimate["completion_tokens"] * 10) / 1e6
    assert estimate["cost_usd"] == pytest.approx(by_price, rel=0.01)
    assert nothing_stored(api)


def test_warnings_are_summed_up_and_kept_on_their_items(start):
    api = start(work=True)
    given = items(4)
    for n in (1, 3):
        given[n]["response"] += "\x00"
    batch = api.submit(given)

    assert batch["warnings"][0]["message"].startswith("2 items, the first in row 2: NUL")
    assert [warnings(g) for g in api.results(api.stopped(batch))] == [[], ["text_replaced"]] * 2


def test_a_repeated_key_returns_the_same_batch(each_api):
    api, key = each_api, {"Idempotency-Key": "k"}
    first, again = (ok(api.send_json(PATH, batch_body(2), key), 202) for _ in range(2))
    refused(api.send_json(PATH, batch_body(3), key), 422, "idempotency_key_reused")
    file, key = b"prompt,output\na,b\n", {"Idempotency-Key": "f"}
    sent, resent = (ok(api.upload("a.csv", file, key), 202) for _ in range(2))
    refused(api.upload("a.csv", file + b"c,d\n", key), 422, "idempotency_key_reused")

    assert (first["id"], sent["id"]) == (again["id"], resent["id"])


def test_from_batch_changes_only_what_is_given(working, judge):
    given = [item | {"id": n, "system": "s", "fields": {"n": n}} for n, item in enumerate(items(3))]
    given[0]["rubric"] = "clarity"
    first = working.stopped(working.submit(given, params={"top_p": 0.5}))
    again = working.stopped(working.submit(None, from_batch=first["id"], rubric="honesty"))
    same = working.stopped(working.submit(None, from_batch=first["id"], rubric=None))

    assert [(g["item_id"], g["fields"], g["rubric"]["name"]) for g in working.results(again)] == [
        (n, {"n": n}, "honesty") for n in range(3)
    ]
    assert (warnings(again), judge.seen[-1].body["top_p"]) == (["rubrics_replaced"], 0.5)
    assert (same["counts"]["graded"], same["usage"]["calls"]) == (3, 0)


def test_a_spreadsheet_comes_back_with_its_own_columns_and_no_formula(start):
    api = start(work=True)
    file = "Question;Model out;Topic;score\r\nSum?;=1+1;maths;007\r\nCafé?;Oui;food;NA\r\n"
    batch = ok(api.upload("a.csv", file.encode("cp1252"), columns={"response": "Model out"}), 202)
    path = f"{PATH}/{api.stopped(batch)['id']}/results"
    text = api.get(path, params={"format": "csv"}).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))

    assert [(r["instruction"], r["Topic"], r["fields.score"], r["score"]) for r in rows] == [
        ("Sum?", "maths", "007", "4"),
        ("Café?", "food", "NA", "4"),
    ]
    assert not rows[0]["response"].startswith("=")
    sheet = api.get(path, params={"format": "xlsx"}).content
    again = api.stopped(ok(api.upload("a.xlsx", sheet), 202))
    assert [(g["response"], g["cached"]) for g in api.results(again)] == [
        ("=1+1", True),
        ("Oui", True),
    ]


def test_a_files_faults_name_row_and_column(api):
    file = b"question,answer,Rubric\na,b,honesty\n\nc,d,absent\n"
    [fault] = refused(api.upload("a.csv", file), 422, "unknown_rubric")["errors"]

    assert (fault["row"], fault["column"]) == (4, "Rubric")
    deep = '{"prompt": "q", "output": "a", "extra": ' + "[" * 600 + "]" * 600 + "}"
    assert "nesting" in refused(api.upload("a.jsonl", deep), 422, "limit_exceeded")["detail"]
    refused(api.post(f"{PATH}/upload", json={}), 415, "unsupported_media_type")
    refused(api.upload("a.csv", file, colums={}), 422, "invalid_request")
    assert nothing_stored(api)


def test_a_rubric_is_never_replaced_in_silence(api):
    file = b"prompt,response,criteria\nq,a,Is it polite?"
    kept = ok(api.upload("a.csv", file), 202)
    mapped = ok(api.upload("a.csv", file, columns={"criteria": "criteria"}), 202)
    alone = ok(api.upload("a.csv", file, rubric=None), 202)

    assert [warnings(b) for b in (kept, mapped, alone)] == [
        ["criteria_not_mapped"],
        ["own_rubric"],
        [],
    ]
    assert [api.results(b)[0]["rubric"]["name"] for b in (kept, mapped, alone)] == [
        "helpfulness",
        None,
        None,
    ]
    assert api.results(kept)[0]["fields"] == {"criteria": "Is it polite?"}


def test_with_from_batch_only_an_extra_column_can_become_a_system(api):
    batch = api.submit([item | {"fields": {"Model": 7}} for item in items(2)])

    def again(**columns):
        return api.post(PATH, json=batch_body(None, from_batch=batch["id"], columns=columns))

    assert api.results(ok(again(Model="system"), 202))[0]["system"] == "7"
    assert "It has 'Model'" in refused(again(system="llm"), 422, "unknown_column")["detail"]
    assert "only map system" in refused(again(response="Model"), 422, "invalid_request")["detail"]


def test_the_standard_layout_loses_no_context_and_no_field(api, monkeypatch):
    monkeypatch.setattr(input_columns, "_LISTED_FIELDS", 1)
    pair = {"instruction": "q", "response_a": "a", "response_b": "b"}
    given = [pair | {"context_a": ["One."], "fields": {"x": "1"}}, pair | {"fields": {"y": "2"}}]
    path = f"{PATH}/{api.submit(given)['id']}/results"

    assert read(api.get(path, params={"format": "csv"}).content).items == given
