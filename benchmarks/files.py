"""The CPU time and peak memory of reading and writing a large file, each in a new process."""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from gradewell.datasets import read_dataset, table_writer

COLUMNS = ["id", "instruction", "response", "reference_answer", "topic"]


def pages(count: int) -> Iterator[list[list[str]]]:
    for start in range(0, count, 500):
        numbers = range(start, min(start + 500, count))
        yield [
            [f"r{n}", f"What is {n} + 1?", f"It is {n + 1}.", f"{n + 1}", "sums"] for n in numbers
        ]


def write(path: Path, count: int) -> None:
    with path.open("wb") as file, table_writer(path.suffix[1:], COLUMNS) as writer:
        file.writelines(map(writer.write, pages(count)))
        file.writelines(writer.finish())


def write_json(path: Path, count: int) -> None:
    lines = (json.dumps(dict(zip(COLUMNS, row, strict=True))) for p in pages(count) for row in p)
    path.write_text("\n".join(lines) if path.suffix == ".jsonl" else f"[{','.join(lines)}]")


def write_as_excel(path: Path, count: int) -> None:
    """With its texts in one shared table."""
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([COLUMNS, *(row for page in pages(count) for row in page)]):
            sheet.write_row(index, 0, row)


def read(path: Path, count: int) -> None:
    with path.open("rb") as file:
        rows = read_dataset(file, path.name, mode=None, columns={}).rows
        assert sum(not row.faults for row in rows) == count


def measured(work: Callable[[Path, int], None], path: Path, count: int) -> str:
    started = time.process_time()
    work(path, count)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{time.process_time() - started:.1f} s, {peak:.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    makers = {"a.csv": write, "a.jsonl": write_json, "a.json": write_json, "a.xlsx": write}
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for name, make in (makers | {"excel.xlsx": write_as_excel}).items():
            written, taken = (
                pool.submit(measured, work, Path(folder, name), count).result()
                for work in (make, read)
            )
            print(f"{name}: read {taken}" + (f"; written {written}" if make is write else ""))
