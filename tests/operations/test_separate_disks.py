"""Two services on one PostgreSQL, each with a data folder of its own."""

import csv
import io
from datetime import UTC, datetime

import pytest
import xlsxwriter

from gradewell.store.tables import upload_parts, uploads
from tests.support import images
from tests.support.api import ok
from tests.support.browser import Visitor
from tests.support.operating import connected


def workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_each_step_may_go_to_the_other_service(database_url, start, tmp_path, monkeypatch):
    monkeypatch.setattr("gradewell.batches.upload_storage._PART_BYTES", 1000)
    monkeypatch.setenv("GRADEWELL_HOME", str(tmp_path / "one"))
    one = start()
    monkeypatch.setenv("GRADEWELL_HOME", str(tmp_path / "other"))
    other = start(work=True)
    person = ok(one.post("/v1/people", json={"name": "Ana", "role": "admin"}), 201)
    for api in (one, other):
        api.headers["Authorization"] = f"Bearer {person['admin_key']}"

    with Visitor(other.base_url, person["sign_in_path"]) as browser:

        def submit(page_at, form_to, path, *fields, **more):
            """The form's token comes from one service, and the form goes to the other."""
            page = str(page_at.base_url.join("/"))
            return browser.submit(str(form_to.base_url.join(path)), *fields, page=page, **more)

        rows = [["Asked", "Said"], *([f"Question {n}", f"Answer {n}"] for n in range(3))]
        files = {"file": ("a.xlsx", workbook(rows))}
        path = submit(other, one, "/new-batch", files=files).url.path
        assert "Answer 2" in browser.get(other.base_url.join(path)).text
        chosen = {"column.0": "instruction", "column.1": "response", "rubric": "clarity"}
        assert "Start grading" in submit(other, one, f"{path}/estimate", chosen).text
        batch_id = submit(one, other, path, chosen).url.path.rpartition("/")[2]
        assert browser.get(one.base_url.join(path)).status_code == 404

        assert one.stopped({"id": batch_id})["counts"]["graded"] == 3
        query = {"format": "csv", "columns": "original"}
        exported = one.get(f"/v1/batches/{batch_id}/results", params=query).content
        assert [row[:2] for row in csv.reader(io.StringIO(exported.decode("utf-8-sig")))] == rows

        item = {"instruction": images.asking(images.part(images.RED)), "response": "Red."}
        assert one.stopped(one.submit([item]))["counts"]["graded"] == 1
        shown = browser.get(other.base_url.join(f"/images/{images.hash_of(images.RED)}"))
        assert shown.content == images.RED

        # An upload that has waited for over a day goes, with its parts.
        submit(one, one, "/new-batch", files=files)
        with connected(database_url) as connection:
            connection.execute(uploads.update().values(created_at=datetime(2020, 1, 1, tzinfo=UTC)))
        assert "is a PDF" in submit(one, other, "/new-batch", files={"file": ("a", b"%PDF-1")}).text
        with connected(database_url) as connection:
            assert connection.execute(upload_parts.select()).all() == []

    assert [*tmp_path.glob("one/**/*"), *tmp_path.glob("other/**/*")] == []
