import csv
import io
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from python_calamine import CalamineWorkbook

from gradewell.datasets import table_writer, xlsx_writing
from tests.datasets.files import as_xlsx, export, read

FORMULAS = ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", "\r=1", "'=1"]
COLUMNS = ["instruction", "response"]

each_form = pytest.mark.parametrize("form", ["csv", "xlsx"])


def csv_rows(data):
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def sheets(data):
    """As a reader that shares no code with ours sees them."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


@pytest.mark.parametrize("text", FORMULAS)
def test_csv_opens_a_formula_as_text(text):
    assert csv_rows(export("csv", [text], [[text]])) == [["'" + text]] * 2


@pytest.mark.parametrize("text", [*FORMULAS, "{=1}", "https://example.com", "007", "<r>a</r>"])
def test_xlsx_keeps_text_as_text(text):
    assert sheets(export("xlsx", [text], [[text]])) == {"Results": [[text]] * 2}


@pytest.mark.parametrize(
    ("value", "in_csv", "in_xlsx"),
    [
        (None, "", ""),
        (True, "true", True),
        (-3, "-3", -3),
        (-0.25, "-0.25", -0.25),
        (2**63, str(2**63), str(2**63)),
        (float("nan"), "NaN", "NaN"),
        ({"a": ["é", None]}, '{"a": ["é", null]}', '{"a": ["é", null]}'),
        ("half \ud83d", "half \ufffd", "half \ufffd"),
    ],
)
def test_each_kind_of_value_is_written(value, in_csv, in_xlsx):
    assert csv_rows(export("csv", COLUMNS, [["q", value]]))[1] == ["q", in_csv]
    assert sheets(export("xlsx", COLUMNS, [["q", value]]))["Results"][1] == ["q", in_xlsx]


@each_form
def test_the_header_is_there_with_no_rows(form):
    with table_writer(form, COLUMNS) as writer:
        blocks = list(writer.finish())
    data = b"".join(blocks)
    assert all(blocks)
    assert (csv_rows(data) if form == "csv" else sheets(data)["Results"]) == [COLUMNS]


@each_form
def test_calls_may_come_from_different_threads(form):
    data = b""
    with table_writer(form, COLUMNS) as writer:
        for text in "abc":
            with ThreadPoolExecutor(1) as pool:
                data += pool.submit(writer.write, [["q", text]]).result()
        data += b"".join(writer.finish())
    assert [item["response"] for item in read(data).items] == ["a", "b", "c"]


@pytest.mark.parametrize("text", ["ab" * 50_000, "a" + "🙂" * 20_000], ids=["letters", "emoji"])
def test_a_long_text_goes_on_in_another_sheet_and_comes_back_whole(text):
    data = export("xlsx", COLUMNS, [["q", text], [text, "a"]])
    book = sheets(data)
    start, note = book["Results"][1][1].split("\n")
    rest = [piece for piece, origin in book["Long texts"] if origin == "Results!B2"]
    assert note == f"[Continued in sheet 'Long texts', rows 2 to {len(rest) + 1}]"
    assert start + "".join(rest) == text
    assert max(len(piece.encode("utf-16-le")) for piece in [start + note, *rest]) < 2 * 32_767
    found = read(data)
    assert [list(item.values()) for item in found.items] == [["q", text], [text, "a"]]
    assert found.warnings == {}


def test_a_continued_text_without_its_rest_is_a_fault():
    cell = "Start\n[Continued in sheet 'Long texts', rows 2 to 3]"
    [fault] = read(as_xlsx(Results=[COLUMNS, ["q", cell]])).faults
    assert "rows are missing" in fault.message


def test_rows_beyond_a_sheet_go_on_under_the_same_header(monkeypatch):
    monkeypatch.setattr(xlsx_writing, "SHEET_ROWS", 3)
    assert sheets(export("xlsx", ["n"], [[n] for n in range(1, 6)])) == {
        "Results": [["n"], [1], [2]],
        "Results 2": [["n"], [3], [4]],
        "Results 3": [["n"], [5]],
    }


@pytest.mark.parametrize("started", [False, True])
def test_an_abandoned_export_leaves_no_files(started, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with table_writer("xlsx", COLUMNS) as writer:
        assert writer.write([["q", "a"]]) == b""
        blocks = writer.finish()
        if started:
            next(blocks)
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())
