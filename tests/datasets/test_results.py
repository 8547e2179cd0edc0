import csv
import io
import json

import pytest

from tests.datasets.files import as_csv, as_lines, read
from tests.support.api import ok, warnings

FIELDS = {"score": "mine", "input": "x", "method": "by hand", "system": "Be brief."}
ANSWERS = [
    {
        "id": "a1",
        "instruction": [{"role": "user", "content": "Sum?"}],
        "response": "=1+1",
        "context": ["One.", "Two."],
        "system": "heron",
        "human_score": [2, 3],
        "fields": FIELDS,
        "metadata": {"run": 7},
    },
    {"instruction": "Café?", "response": "", "reference_answer": "Oui."},
]
PAIRS = [
    {"instruction": "Sum?", "response_a": "2", "response_b": "3", "human_winner": "tie"},
    {"instruction": "Why?", "response_a": "So.", "response_b": "No.", "system_a": "heron"},
]


def exported(api, batch, form):
    return api.get(f"/v1/batches/{batch['id']}/results", params={"format": form}).content


@pytest.mark.parametrize(
    ("items", "options", "verdict", "labels"),
    [(ANSWERS, {"metrics": ["length"]}, "4", 2), (PAIRS, {"mode": "relative"}, "A", 1)],
)
def test_results_uploaded_again_are_the_same_items(start, judge, items, options, verdict, labels):
    api = start(work=True)
    judge.says(lambda _: f"Fine. [RESULT] {verdict}")
    first = api.stopped(api.submit(items, **options))
    calls = len(judge.seen)

    files = [exported(api, first, form) for form in ("jsonl", "csv", "xlsx")]
    assert [read(data).items for data in files] == [items] * 3
    for again in map(api.stopped, [ok(api.upload("results", data), 202) for data in files]):
        assert (again["counts"]["graded"], warnings(again)) == (2, ["results_ignored"])
        assert len(api.fetch("/v1/labels", batch=again["id"])["data"]) == labels
    assert len(judge.seen) == calls


def test_results_may_be_cut_down_added_to_and_mapped(api):
    batch = api.submit(ANSWERS)
    grades = api.results(batch)
    listing = api.get("/v1/grades", params={"batch": batch["id"]}).content
    header, *rows = csv.reader(io.StringIO(exported(api, batch, "csv").decode("utf-8-sig")))

    assert read(listing).items == read(json.dumps(grades, indent=2)).items == ANSWERS
    assert read(as_lines(grades[:1])).items == ANSWERS[:1]
    for data in (
        as_lines([grades[1] | {"mine": "2"}]),
        as_csv([[*header, "mine"], [*rows[1], "2"]]),
    ):
        assert read(data).items == [ANSWERS[1] | {"fields": {"mine": "2"}}]
        assert read(data, columns={"human_score": "mine"}).items[0]["human_score"] == 2
        assert read(data, columns={"metadata.was": "status"}).items[0]["metadata"] == {
            "was": "pending"
        }


def test_other_files_keep_their_scores_as_fields():
    own = {"status": "done", "score": "4", "grade_id": "7"}
    item = {"instruction": "q", "response": "a"}
    for data in (as_lines([item | own]), as_csv([item | own, (item | own).values()])):
        found = read(data)
        assert (found.items, found.warnings) == ([item | {"fields": own}], {})
