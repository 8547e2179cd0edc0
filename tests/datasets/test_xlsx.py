import re
from datetime import date, datetime, time, timedelta

import pytest

from gradewell.core.errors import InvalidFile
from tests.datasets.files import as_xlsx, read, repacked, workbook

TABLE = [["instruction", "response"], ["q", "a"]]
ITEM = {"instruction": "q", "response": "a"}
CLEAN = as_xlsx(Answers=TABLE)


def with_response(value, number_format=None, **options):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, TABLE[0])
        sheet.write(1, 0, "q")
        sheet.write(1, 1, value, number_format and book.add_format({"num_format": number_format}))

    return workbook(fill, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"constant_memory": True}, {"date_1904": True}],
    ids=["shared", "inline", "1904"],
)
@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (4, None, "4"),
        (0.1 + 0.2, None, "0.3"),
        (123456789012345, None, "123456789012345"),
        (7, "000", "007"),
        (0.07, 9, "7%"),
        (3.5, '[Red]0.0 "days"', "3.5"),
        (1500, "0.00E+00", "1500"),
        (True, None, "TRUE"),
        (None, None, ""),
        (" 007 <b>\r\n_x0041_ 🙂", None, " 007 <b>\r\n_x0041_ 🙂"),
        (date(2024, 2, 29), 14, "2024-02-29"),
        (datetime.fromisoformat("2024-02-29T13:05:09"), "d/m/yy h:mm", "2024-02-29T13:05:09"),
        (time(9, 30), "h:mm AM/PM", "09:30:00"),
        (timedelta(hours=26, minutes=5), "[h]:mm", "26:05:00"),
    ],
)
def test_a_cell_is_read_as_the_text_that_was_typed(value, number_format, text, options):
    found = read(with_response(value, number_format, **options), "wrong.csv")
    assert (found.items[0]["response"], found.warnings) == (text, {})


@pytest.mark.parametrize(
    ("cell", "text", "warnings"),
    [
        ('<c r="B2"><f>1+1</f><v>2</v></c>', "2", []),
        ('<c r="B2" t="str"><f>T(1)</f><v></v></c>', "", []),
        ('<c r="B2"><f>1+1</f><v/></c>', "=1+1", ["formula_not_computed"]),
        ('<c r="B2" t="e"><v>#N/A</v></c>', "#N/A", ["cell_error"]),
        ('<c t="d"><v>2024-02-29T00:00:00</v></c>', "2024-02-29", []),
        ('<c t="inlineStr"><is><t>_xD83D__xDE42_</t></is></c>', "🙂", []),
        (
            '<c t="inlineStr"><is><r><t>東</t></r><r><t>京</t></r><rPh><t>トウ</t></rPh></is></c>',
            "東京",
            [],
        ),
    ],
)
def test_cells_as_other_programs_write_them(cell, text, warnings):
    data = repacked(
        CLEAN, "sheet1.xml", lambda xml: re.sub(b'<c r="B2".*?</c>', cell.encode(), xml)
    )
    found = read(data)
    assert (found.items[0]["response"], list(found.warnings)) == (text, warnings)


def test_tags_may_have_a_prefix():
    def prefixed(xml):
        return re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")

    assert read(repacked(CLEAN, "sheet1.xml", prefixed)).items == [ITEM]


def test_a_table_may_start_anywhere_and_keeps_its_row_numbers():
    rows = [["March"], [], [None, "Prompt", "Output"], [None, "q", "a"], [], [None, "q", "a"]]
    found = read(as_xlsx(Answers=rows))
    assert (found.items, found.numbers) == ([ITEM, ITEM], [4, 6])
    assert list(found.warnings) == ["title_skipped"]


def test_the_first_sheet_with_items_is_read_and_the_others_are_named():
    found = read(as_xlsx(Notes=[["Read me"]], Empty=[], March=TABLE, April=[TABLE[0], ["x", "y"]]))
    assert found.items == [ITEM]
    assert "'March' was read, and not 'Notes', 'April'" in found.warnings["sheet_chosen"]
    assert read(as_xlsx(Empty=[], March=TABLE)).warnings == {}


def test_cells_merged_down_are_pointed_out():
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*TABLE[0], "reference"])
        sheet.write_row(1, 0, TABLE[1])
        sheet.write_row(2, 0, TABLE[1])
        sheet.merge_range("C2:C3", "r")

    assert "C2:C3" in read(workbook(fill)).warnings["cells_merged"]


def test_a_stray_cell_in_the_last_corner_is_one_fault():
    def fill(book):
        sheet = book.add_worksheet()
        for index, row in enumerate(TABLE):
            sheet.write_row(index, 0, row)
        sheet.write("XFD1048576", "x")

    found = read(workbook(fill))
    assert (found.items, [fault.row for fault in found.faults]) == ([ITEM], [1_048_576])


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: xml[:-40],
        lambda xml: xml.replace(b"<v>1</v>", b"<v>99</v>"),
        lambda xml: xml.replace(b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet'),
        lambda xml: xml.replace(b"<sheetData>", b"<a>" * 100_000),
    ],
)
def test_a_damaged_sheet_is_refused(change):
    with pytest.raises(InvalidFile, match="damaged"):
        read(repacked(CLEAN, "sheet1.xml", change))
