from itertools import count

import pytest

from gradewell import Client
from gradewell.reports import columns, reading, whole
from gradewell.stats import slices
from gradewell.store import report_pages
from tests.support.api import items, number, ok, refused
from tests.support.scripted_judge import Gate

LONG = "You are a helpful assistant. " * 10


def graded(api, judge, rows, **options):
    """The path of the report on a batch of `(score, extra keys of the item)`."""
    judge.says(lambda seen: f"[RESULT] {rows[number(seen)][0]}")
    given = [item | extra for item, (_, extra) in zip(items(len(rows)), rows, strict=True)]
    return f"/v1/batches/{api.stopped(api.submit(given, **options))['id']}/report"


def means(report):
    return [(group["key"], group["mean"]["judge"]["value"]) for group in report["groups"]]


def test_keys_are_the_values_as_they_were_given(working, judge):
    name = 'Größe "x".y ' * 12
    values = [10, 2.5, True, LONG + "a", LONG + "b", ["x", 1], "", None, 10]
    rows = [(n % 5 + 1, {"metadata": {name: value}}) for n, value in enumerate(values)]
    report = working.fetch(graded(working, judge, [*rows, (4, {})]), group_by=f"metadata.{name}")

    assert means(report) == [
        (None, 3.5),
        (2.5, 2),
        (10, 2.5),
        ("", 2),
        (LONG + "a", 4),
        (LONG + "b", 5),
        (["x", 1], 1),
        (True, 3),
    ]
    assert report["groups"][-1]["key"] is True


def test_two_columns_are_crossed_on_both_routes_and_in_the_client(start, judge):
    api = start(work=True)
    cells = [(1, "de", "old"), (2, "de", "old"), (3, "de", "new"), (5, "en", "new")]
    rows = [(score, {"fields": {"lang": lang}, "system": system}) for score, lang, system in cells]
    path, both = graded(api, judge, rows), ["fields.lang", "system"]

    expected = [(["de", "new"], 3), (["de", "old"], 1.5), (["en", "new"], 5)]
    assert means(api.fetch(path, group_by=both)) == expected
    assert means(api.fetch("/v1/reports", group_by=both)) == expected
    with Client(str(api.base_url)) as client:
        report = client.get_batch_report(path.split("/")[3], group_by=both)
        assert means(report.model_dump()) == expected
        assert [group.key for group in client.get_report(group_by="fields.lang").groups] == [
            "de",
            "en",
        ]


def test_a_grouping_that_cannot_be_given_says_why(start, judge, monkeypatch):
    api = start(work=True)
    path = graded(api, judge, [(3, {"metadata": {"row": n, "text": LONG}}) for n in range(3)])

    assert "No item has a value for metadata.rwo" in str(api.fetch(path, group_by="metadata.rwo"))
    for wrong in ("row", "metadata.", ["judge", "mode", "system"], ["judge", "judge"]):
        problem = refused(api.get(path, params={"group_by": wrong}), 422, "invalid_request")
        assert problem["field"] == "group_by"
    monkeypatch.setattr(whole, "_MOST_GROUPS", 2)
    monkeypatch.setattr(columns, "_MOST_CHARS", 100)
    for column in ("metadata.row", "metadata.text"):
        problem = refused(api.get(path, params={"group_by": column}), 422, "limit_exceeded")
        assert column in problem["detail"]


def test_each_part_has_a_report_on_its_own_scale(start, judge):
    api = start(work=True)
    rubric = {
        "parts": [
            {"name": "tone", "weight": 1, "rubric": {"criteria": "Polite?", "pass_score": 4}},
            {
                "name": "facts",
                "weight": 3,
                "rubric": {"checklist": [{"criterion": "Cites a source"}]},
            },
        ]
    }
    tones, cites = [5, 4, 2, None], ["yes", "no", "no", "yes"]
    judge.says(
        lambda seen: f"[RESULT] {(tones if 'Polite?' in seen.prompt else cites)[number(seen)]}"
    )
    given = [item | {"metadata": {"odd": n % 2}} for n, item in enumerate(items(4))]
    batch = api.stopped(api.submit(given, rubric=rubric))
    first = api.results(batch)[0]
    label = {"parts": {"tone": 5, "facts / Cites a source": "no"}, "sampling": "random"}
    api.post("/v1/labels", json=label | {"grade_id": first["id"]}).raise_for_status()
    parts = api.fetch(f"/v1/batches/{batch['id']}/report", group_by="metadata.odd")["parts"]

    assert list(parts) == ["tone", "facts", "facts / Cites a source"]
    tone, facts, line = parts.values()
    assert (tone["scale"], means(tone)) == ([1, 5], [(0, 3.5), (1, 4)])
    assert tone["pass_rate"]["judge"]["value"] == pytest.approx(2 / 3)
    assert facts["mean"]["judge"]["value"] == pytest.approx(1 / 3)
    assert line["distribution"] == {"no": 2, "yes": 1}
    assert line["counts"] == {"total": 4, "graded": 3, "failed": 1, "pending": 0}
    assert [one["agreement"]["accuracy"]["value"] for one in (tone, line)] == [1, 0]


def test_a_column_with_too_many_values_to_be_a_slice_can_still_be_grouped_by(
    working, judge, monkeypatch
):
    monkeypatch.setattr(slices, "MOST_VALUES", 2)
    path = graded(
        working, judge, [(n + 1, {"fields": {"row": n, "twice": 2 * n}}) for n in range(3)]
    )

    assert means(working.fetch(path, group_by="fields.row")) == [(0, 1), (1, 2), (2, 3)]


def test_a_report_does_not_depend_on_where_its_pages_end(working, judge, monkeypatch):
    monkeypatch.setattr(slices, "MOST_VALUES", 3)
    rows = [
        (
            "none" if n == 17 else 1 if n % 3 == 0 else 4 + n % 2,
            {"system": "ab"[n % 2], "metadata": {"area": n % 3, "row": n, "set": "x"}},
        )
        for n in range(24)
    ]
    queries = [
        (graded(working, judge, rows), {"group_by": "metadata.area"}),
        ("/v1/reports", {"metadata.set": "x", "interval": "day"}),
    ]
    whole = [working.fetch(path, **query) for path, query in queries]
    monkeypatch.setattr(report_pages, "PAGE_ROWS", 5)

    assert [working.fetch(path, **query) for path, query in queries] == whole
    for report in whole:
        assert report["counts"] == {"total": 24, "graded": 23, "failed": 1, "pending": 0}
        assert [(spot["value"], spot["n"]) for spot in report["weak_spots"]] == [(0, 8)]


def between_reads(monkeypatch, change, page=2):
    """Makes pages of three grades, and calls `change` once, just after that page is read."""
    read_grades, pages = report_pages.read_grades, count(1)

    def read_and_change(*arguments):
        found = read_grades(*arguments)
        if next(pages) == page:
            change()
        return found

    monkeypatch.setattr(report_pages, "PAGE_ROWS", 3)
    monkeypatch.setattr(reading, "_PAGES_AT_ONCE", 1)
    monkeypatch.setattr(report_pages, "read_grades", read_and_change)


def test_grades_that_finish_during_a_report_count_as_their_page_found_them(
    working, judge, monkeypatch
):
    gate = Gate(lambda seen: f"[RESULT] {1 + number(seen) % 3}")
    judge.says(gate)
    batch = working.submit([one | {"metadata": {"area": n % 3}} for n, one in enumerate(items(9))])

    def finish():
        gate.open = True
        label = {"grade_id": working.results(working.stopped(batch))[0]["id"], "score": 1}
        working.post("/v1/labels", json=label).raise_for_status()

    between_reads(monkeypatch, finish)
    report = working.fetch(f"/v1/batches/{batch['id']}/report", group_by="metadata.area")

    assert report["counts"] == {"total": 9, "graded": 3, "failed": 0, "pending": 6}
    assert means(report) == [(0, 1), (1, 2), (2, 3)]
    assert report["agreement"]["n"] == 0


def test_a_batch_can_be_deleted_during_a_report(working, judge, monkeypatch):
    rows = [(1 + n % 3, {"metadata": {"area": n % 3}}) for n in range(9)]
    first, second = (graded(working, judge, rows).removesuffix("/report") for _ in range(2))

    between_reads(monkeypatch, lambda: ok(working.delete(first), 204))
    report = working.fetch("/v1/reports", group_by="metadata.area")
    assert report["counts"]["total"] == 6 + 9
    assert [mean for key, mean in means(report) if key is not None] == [1, 2, 3]

    between_reads(monkeypatch, lambda: ok(working.delete(second), 204))
    refused(working.get(f"{second}/report"), 404, "not_found")


def test_a_group_keeps_its_key_while_any_of_its_grades_is_left(working, judge, monkeypatch):
    rows = [(1 + n % 3, {"metadata": {"area": n % 3}}) for n in range(9)]
    _, second = (graded(working, judge, rows).removesuffix("/report") for _ in range(2))

    between_reads(monkeypatch, lambda: ok(working.delete(second), 204), page=6)
    report = working.fetch("/v1/reports", group_by="metadata.area")

    assert [(str(key), mean) for key, mean in means(report)] == [("0", 1), ("1", 2), ("2", 3)]
    assert [group["counts"]["total"] for group in report["groups"]] == [6, 6, 6]
