import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from gradewell.core.rubric_hints import hints
from tests.support.api import PAIR, items, number, ok
from tests.support.browser import Visitor

TYPED = {
    "name": "tone",
    "your_name": "author 1",
    "r.shown": "scale",
    "r.criteria": "Kind?\r\nTruly?",
}
TYPED |= {
    f"r.{n}.{key}": value
    for n in (0, 1)
    for key, value in [("row", 1), ("number", n), ("text", f"L{n}")]
}


@pytest.fixture
def api(start):
    return start(work=True)


@pytest.fixture
def visitor(api):
    with Visitor(api.base_url) as made:
        yield made


def test_a_refused_form_keeps_what_was_typed(api, visitor):
    for change, said in [
        ({"your_name": ""}, "Enter your name"),
        ({"r.1.number": 0}, "The level 0 is there twice"),
        ({"r.pass": "7"}, "The pass mark must be on the rubric"),
        ({"name": "clarity"}, "Choose another name"),
        ({"name": "語調"}, "ASCII letters"),
    ]:
        response = visitor.submit("/editor/save", TYPED | change | {"response": "A sample"})
        assert response.status_code in (409, 422)
        assert all(text in response.text for text in (said, "Kind?\nTruly?", "L1", "A sample"))


def test_two_editors_get_a_conflict_and_can_restore_a_version(api, visitor):
    visitor.submit("/editor/save", TYPED)
    ok(
        api.put(
            "/v1/rubrics/tone",
            json={"rubric": "Is it theirs?", "base_version": 1, "publish": False},
        )
    )
    late = visitor.submit("/editor/save", TYPED | {"base_version": 1, "r.1.text": "Mine"})

    assert late.status_code == 409
    assert all(
        text in late.text for text in ("Is it theirs?", "Mine", 'name="base_version" value="2"')
    )
    visitor.submit("/rubrics/tone/restore", {"version": 1})
    first, _, third = api.fetch("/v1/rubrics/tone/versions")["data"]
    assert first["rubric"] == {"criteria": "Kind?\nTruly?", "levels": {"0": "L0", "1": "L1"}}
    assert (third["hash"], third["author"], third["published_version"]) == (
        first["hash"],
        "author 1",
        None,
    )


def test_no_shipped_rubric_needs_a_hint(api):
    for stored in api.fetch("/v1/rubrics")["data"]:
        assert list(hints(stored["rubric"])) == []


def test_hints_name_missing_and_identical_levels():
    levels = {"criteria": "?", "levels": {"1": "Bad.", "2": "bad", "4": "Good"}}

    assert list(hints({"parts": [{"name": "p", "rubric": levels}]})) == [
        "p: Level 3 has no description, so the judge has to guess.",
        "p: Levels 1 and 2 say the same, so the judge cannot tell them apart.",
    ]


def test_the_playgrounds_curl_line_makes_the_same_grade(api, visitor, judge):
    typed = {"instruction": "It's $HOME `x`", "response": '"é"\r\n', "rubric": "clarity"}
    line = html.unescape(
        re.search(r"<pre>(curl .*?)</pre>", visitor.submit("/playground", typed).text, re.S)[1]
    )
    grade = json.loads(
        subprocess.run(["sh", "-c", f"{line} -s --noproxy '*'"], capture_output=True).stdout
    )

    assert (grade["cached"], grade["response"], len(judge.seen)) == (True, '"é"\n', 1)
    assert [one["id"] for one in api.fetch("/v1/grades", source="live")["data"]] == [grade["id"]]
    assert "clarity" in visitor.get("/trends").text


def test_a_template_is_previewed_and_saved(api, visitor):
    source = "{{ rubric }} {{ instruction }} {{ response }} {{ fields.tone }}"
    typed = {"name": "mine", "mode": "absolute", "source": source, "your_name": "admin 1"}

    assert (
        "yeast. warm"
        in visitor.submit("/template-editor/preview", typed | {"fields": "tone = warm"}).text
    )
    assert "is missing" in visitor.submit("/template-editor/save", typed | {"source": "Hi"}).text
    visitor.submit("/template-editor/save", typed)
    visitor.submit("/templates/mine/publish", {"version": 1})
    assert api.fetch("/v1/templates/mine")["published"]


def test_an_upload_is_mapped_as_chosen_and_then_removed(api, visitor):
    file = b"instruction,input,output,expected\nSystem,Question,Answer,Not for the judge"
    path = visitor.submit("/new-batch", files={"file": ("../a.csv", file)}).url.path
    chosen = {"column.1": "instruction", "column.2": "response", "rubric": "clarity"}

    assert (
        "Both instruction and input"
        in visitor.submit(f"{path}/estimate", chosen | {"column.0": "instruction"}).text
    )
    [grade] = api.results({"id": visitor.submit(path, chosen).url.path.rpartition("/")[2]})
    assert (grade["instruction"], grade["reference_answer"]) == ("Question", None)
    assert grade["fields"] == {"instruction": "System", "expected": "Not for the judge"}
    assert "is a PDF" in visitor.submit("/new-batch", files={"file": ("a.csv", b"%PDF-1")}).text
    assert list(Path("home/uploads").iterdir()) == []
    visitor.submit("/new-batch", files={"file": ("a.csv", file)})
    os.utime(old := next(Path("home/uploads").iterdir()), (0, 0))
    visitor.submit("/new-batch", files={"file": ("a.csv", file)})
    assert not old.exists()


@pytest.mark.parametrize("form", ["xlsx", "csv", "jsonl"])
def test_downloaded_results_keep_their_systems_when_uploaded(api, visitor, form):
    batch = api.stopped(api.submit([items(1)[0] | {"system": "otter"}], name="My sums.csv"))
    file = visitor.get(f"/batches/{batch['id']}/results", params={"format": form})
    assert 'filename="results-My-sums-2' in file.headers["content-disposition"]
    if form == "jsonl":
        assert list(file.json())[: len(items(1)[0])] == list(items(1)[0])
        assert "item_id" not in file.json()

    page = visitor.submit("/new-batch", files={"file": (f"a.{form}", file.content)}).text
    assert {"instruction", "response", "system"} <= set(re.findall(r'"(\w+)" selected', page))


def test_edit_starts_from_the_newest_version_or_says_that_it_does_not(api, visitor):
    visitor.submit("/editor/save", TYPED | {"name": "Qualité du ton"})
    path = "/rubrics/Qualite_du_ton"
    visitor.submit(f"{path}/publish", {"version": 1})
    ok(api.put(f"/v1{path}", json={"rubric": "Is it the draft?", "publish": False}))

    link = re.search(r'href="([^"]*)">Edit<', visitor.get(path).text)[1]
    assert "Is it the draft?" in visitor.get(link).text
    assert "starts from version 1" in visitor.get(f"{path}/edit?version=1").text
    mapping = visitor.submit("/new-batch", files={"file": ("a.csv", b"prompt,reply\nQ,A")})
    assert 'value="Qualite_du_ton" selected' in mapping.text


def test_a_bad_score_in_a_file_is_named_by_its_cell(visitor):
    path = visitor.submit("/new-batch", files={"file": ("a.csv", b"Q,R,Note\nQ,A,ok")}).url.path
    chosen = {"column.0": "instruction", "column.1": "response", "column.2": "human_score"}
    said = html.unescape(visitor.submit(f"{path}/estimate", chosen | {"rubric": "clarity"}).text)

    assert "Row 2, column 'Note': The cell holds 'ok'" in said
    assert "Extra column" in said


def test_rows_are_searched_filtered_and_sorted(working, judge):
    special = {7: "Très 100%. [RESULT] 4", 3: "Très bien. [RESULT] 2"}
    judge.says(lambda seen: special.get(number(seen), "Très bien. [RESULT] 4"))
    batch = working.stopped(working.submit(30))["id"]

    def rows(**query):
        page = working.get("/grade-rows", params={"batch": batch} | query).text
        return list(map(int, re.findall(r"Question (\d+)", page)))

    assert (rows(), rows(start=25)) == (list(range(25)), list(range(25, 30)))
    assert (rows(order="lowest")[:2], rows(max_score=3), rows(order="doubtful")[0]) == (
        [3, 0],
        [3],
        0,
    )
    assert (rows(search="TRÈS 100%"), rows(search="answer #12"), rows(search="response")) == (
        [7],
        [12],
        [],
    )
    assert rows(search="%") == [7]


def test_pairs_are_labelled_blind_and_in_either_order(api, visitor, judge):
    judge.says("Telling. [RESULT] A")
    sides = set()
    for n in range(30):  # The order is drawn for each pair, so this ends after three on average.
        pair = PAIR | {"instruction": f"Q{n}", "system_a": "secret-model"}
        path = f"/batches/{api.stopped(api.submit([pair], both_orders=False))['id']}/label"
        visitor.submit(path, {"action": "unskip", "your_name": "annotator 1"})
        page = visitor.get(path).text
        assert not re.search("Telling|secret-model", page)
        sides.add(side := 1 if page.index("Four.") < page.index("Five.") else 2)
        hidden = dict(re.findall(r'name="(grade|swapped)" value="(\w+)"', page))
        assert "Telling" in visitor.submit(path, hidden | {"side": side}).text
        if len(sides) == 2:
            break

    assert sides == {1, 2}
    assert {label["winner"] for label in api.fetch("/v1/labels")["data"]} == {"B"}
    assert "Nothing left" in visitor.get(path).text


def test_a_capped_batch_is_resumed_and_graded_again(api, visitor):
    path = f"/batches/{api.stopped(api.submit(20, max_cost_usd=0.005))['id']}"
    assert "New cap in dollars" in visitor.get(path).text

    visitor.submit(f"{path}/control", {"action": "resume", "max_cost_usd": "1,5"})
    assert api.fetch(f"/v1{path}", wait=60)["counts"]["graded"] == 20
    twice = [
        visitor.submit(f"{path}/again", {"rubric": "clarity", "key": "k"}).url.path for _ in "12"
    ]
    assert (twice[0], api.fetch(f"/v1{twice[0]}")["rubric"]["name"]) == (twice[1], "clarity")


@pytest.mark.parametrize(
    ("kind", "name", "own", "count"),
    [
        ("again", "", {}, 12),
        ("audit", "Audit of Old", {"sample": "10"}, 50),
        ("leaderboard", "Leaderboard of Old", {"pairs_per_instruction": "2"}, 8),
    ],
)
def test_a_batch_is_estimated_and_started_from_an_earlier_one(api, visitor, kind, name, own, count):
    rows = [item | {"system": system} for item in items(4) for system in "abc"]
    path = f"/batches/{api.stopped(api.submit(rows, name='Old'))['id']}/{kind}"
    form = visitor.get(path).text
    refusal = visitor.submit(f"{path}/estimate", {"max_cost_usd": "lots"})

    assert f'value="{name}"' in form
    assert re.findall('name="(sample|pairs_per_instruction)"', form) == list(own)
    assert bool(re.search('value="helpfulness@1" selected', form)) == (kind == "again")
    assert (refusal.status_code, "The spending cap must be a number" in refusal.text) == (200, True)
    assert f"<strong>{count}</strong>" in visitor.submit(f"{path}/estimate", own).text
    assert api.fetch(f"/v1{visitor.submit(path, own).url.path}")["counts"]["total"] == count
