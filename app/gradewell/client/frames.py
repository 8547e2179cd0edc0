"""Reads a batch's results into a pandas frame."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from gradewell.core.errors import GradewellError

if TYPE_CHECKING:
    import pandas


def require_libraries() -> None:
    if missing := [name for name in ("pandas", "pyarrow") if find_spec(name) is None]:
        raise GradewellError(
            f"A frame of results needs {' and '.join(missing)}: pip install {' '.join(missing)}"
        )


def read_frame(parquet_file: Path) -> "pandas.DataFrame":
    """Whole numbers and booleans get pandas's nullable types, which an empty cell leaves alone."""
    import pandas
    import pyarrow.parquet

    nullable = {pyarrow.bool_(): pandas.BooleanDtype(), pyarrow.int64(): pandas.Int64Dtype()}
    with pyarrow.parquet.ParquetFile(parquet_file) as file:
        frame: pandas.DataFrame = file.read().to_pandas(types_mapper=nullable.get)
    return frame
