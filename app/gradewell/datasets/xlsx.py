"""Reads the sheet of an xlsx file that holds the items, every cell as text."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import BinaryIO

from gradewell.core.errors import Fault, InvalidFile
from gradewell.core.field_names import recognised
from gradewell.datasets import xlsx_numbers, xlsx_package
from gradewell.datasets.exports import LONG_TEXTS, continuation
from gradewell.datasets.rows import (
    COLUMNS,
    ROW_CHARS,
    Line,
    Warnings,
    letters,
    listed,
    quoted,
    too_long,
)
from gradewell.datasets.tables import HEAD_ROWS, filled, find_header
from gradewell.datasets.xlsx_parts import Texts, elements, reporting_damage, settings, unescaped

_IN_SHEET = frozenset({"f", "c", "row", "mergeCell"})
_CELL_CHARS = 16  # What a cell counts as, even an empty one.
_MERGED = re.compile(r"[A-Z]+(\d+):[A-Z]+(\d+)")


def read_sheet(file: BinaryIO, columns: Mapping[str, str], warnings: Warnings) -> Iterator[Line]:
    with reporting_damage(), xlsx_package.opened(file) as package:
        book = _Workbook(package)
        names = [name for name in book.sheets if not name.startswith(LONG_TEXTS)]
        if not (names := names or list(book.sheets)):
            return
        chosen = names[0]
        if len(names) > 1:
            fits = {name: book.fit(name, columns) for name in names}
            chosen = max(names, key=fits.__getitem__)
            if others := [name for name in names if name != chosen and fits[name] >= 0]:
                warnings.add(
                    "sheet_chosen",
                    f"Only the sheet {quoted(chosen)} was read, and not {listed(others)}. "
                    "To read another, move it to the front or save it as its own file.",
                )
        for number, cells in book.lines(chosen, warnings):
            yield number, book.rejoined(number, cells)


class _Workbook:
    def __init__(self, package: xlsx_package.Package) -> None:
        self._package = package
        self._long_texts: dict[str, Texts] = {}
        main = self._links("").get("officeDocument") if "_rels/.rels" in package else None
        if not main or not main.endswith(".xml") or main.startswith(("word/", "ppt/")):
            raise InvalidFile(
                "The file is a zip archive, but not an xlsx workbook. Unpack it, or save it "
                "as xlsx or CSV.",
                field="file",
            )
        links = self._links(main)
        entries = settings(package, main, "sheet", "workbookPr")
        self.sheets = {
            sheet["name"]: links[sheet["id"]]
            for tag, sheet in entries
            if tag == "sheet" and sheet.get("state", "visible") == "visible"
        }
        from_1904 = any(entry.get("date1904") in ("1", "true") for _, entry in entries)
        self._styles = self._read_styles(links["styles"], from_1904) if "styles" in links else {}
        self._shared = Texts()
        if links.get("sharedStrings") in package:
            for _, _, text in elements(package, links["sharedStrings"], frozenset({"si"})):
                self._shared.append(unescaped(text))

    def fit(self, sheet: str, columns: Mapping[str, str]) -> int:
        """How well a sheet's header is known, up to 2; -1 for an empty sheet."""
        head = list(islice(filled(self.lines(sheet, Warnings())), HEAD_ROWS))
        return min(2, recognised(find_header(head, columns)[1], columns)) if head else -1

    def lines(self, sheet: str, warnings: Warnings) -> Iterator[tuple[int, list[str]]]:
        cells: list[str] = []
        number = size = index = 0
        formula = None
        for tag, attributes, text in elements(self._package, self.sheets[sheet], _IN_SHEET):
            if tag == "c":
                place = attributes.get("r")
                index = _column(place.rstrip("0123456789")) if place else index
                kind = attributes.get("t", "n")
                if formula is not None and not text and kind != "str":
                    text = "=" + formula
                    warnings.add(
                        "formula_not_computed",
                        f"Formulas with no saved result, first in {_cell(place)}, were read as "
                        "text. To compute them, open the file in a spreadsheet and save it.",
                    )
                elif text:
                    text = self._text(kind, attributes.get("s", "0"), text)
                    if kind == "e":
                        message = (
                            f"Errors such as {quoted(text)} in {_cell(place)} were read as text."
                        )
                        warnings.add("cell_error", message)
                if text:
                    if not len(cells) <= index < COLUMNS:
                        raise ValueError("a cell is out of place")
                    if index > len(cells):
                        cells += [""] * (index - len(cells))
                    cells.append(text)
                    size += len(text)
                    if size > ROW_CHARS:
                        raise too_long(f"The row after row {number:,}")
                index, formula = index + 1, None
            elif tag == "row":
                number = int(attributes.get("r", number + 1))
                self._package.charge_cells(size + _CELL_CHARS * len(cells))
                yield number, cells
                cells, size, index = [], 0, 0
            elif tag == "f":
                formula = text
            elif (span := _MERGED.fullmatch(attributes.get("ref", ""))) and span[1] != span[2]:
                warnings.add(
                    "cells_merged",
                    f"Merged cells, such as {quoted(span[0])}, give their value to their first "
                    "row only. Unmerge and fill them if every row needs it.",
                )

    def rejoined(self, number: int, cells: list[str]) -> list[str] | Fault:
        """`cells`, with the texts that an export had to continue elsewhere made whole."""
        size = 0
        for index, cell in enumerate(cells):
            if cell[-1:] != "]" or not (found := continuation(cell)):
                continue
            start, sheet, rows = found
            rest = self._rest(sheet) if sheet in self.sheets else None
            if not rest or not rows or rows[0] < 1 or rows[-1] > len(rest):
                message = (
                    f"The text in column {letters(index)} goes on in the sheet '{sheet}', "
                    "where its rows are missing. Export the results again."
                )
                return Fault(message, row=number, code="invalid_file")
            pieces = [start]
            for row in rows:
                pieces.append(rest[row - 1])
                size += len(pieces[-1]) + 1
                if size > ROW_CHARS:
                    raise too_long(f"Row {number:,}")
            cells[index] = "".join(pieces)
            self._package.charge_cells(len(cells[index]) + _CELL_CHARS * len(pieces))
        return cells

    def _rest(self, sheet: str) -> Texts:
        if sheet not in self._long_texts:
            texts = self._long_texts[sheet] = Texts()
            for _, cells in self.lines(sheet, Warnings()):
                texts.append(cells[0] if cells else "")
        return self._long_texts[sheet]

    def _text(self, kind: str, style: str, text: str) -> str:
        if kind == "s":
            return self._shared[int(text)]
        if kind == "n":
            return self._styles.get(style, xlsx_numbers.plain)(float(text))
        if kind == "b":
            return "TRUE" if text in ("1", "true") else "FALSE"
        return text.removesuffix("T00:00:00") if kind == "d" else unescaped(text)

    def _links(self, part: str) -> dict[str, str]:
        """The parts that `part` refers to, by id and by kind."""
        folder, name = posixpath.split(part)
        links = {}
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        for _, link in settings(self._package, listing, "Relationship"):
            target = posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/")
            links[link["Id"]] = links[posixpath.basename(link["Type"])] = target
        return links

    def _read_styles(self, part: str, from_1904: bool) -> dict[str, xlsx_numbers.Style]:
        codes: dict[int, str] = {}
        formats: list[int] = []
        for tag, entry in settings(self._package, part, "numFmt", "xf", "cellStyleXfs", "cellXfs"):
            if tag == "numFmt":
                codes[int(entry["numFmtId"])] = entry.get("formatCode", "")
            elif tag == "xf":
                formats.append(int(entry.get("numFmtId", 0)))
            elif tag == "cellStyleXfs":
                formats.clear()
            else:
                break
        return {
            str(index): xlsx_numbers.style_of(number, codes.get(number), from_1904=from_1904)
            for index, number in enumerate(formats)
        }


def _cell(place: str | None) -> str:
    return f"cell {quoted(place)}" if place else "a cell"


@cache
def _column(name: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", name):
        raise ValueError("not a column")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(name[::-1])) - 1
