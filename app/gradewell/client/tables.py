"""Reads a pandas frame or a Hugging Face dataset as rows of JSON values. It imports neither."""

import base64
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from gradewell.client.images import image
from gradewell.core.errors import Invalid
from gradewell.core.image_parts import source_of
from gradewell.core.media import image_type

Row = dict[str, Any]

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_EXACT_FLOATS = 2**53


class Frame(Protocol):
    """A `pandas.DataFrame`, for type checkers."""

    def itertuples(self) -> Any: ...


class Dataset(Protocol):
    """A `datasets.Dataset` or `datasets.IterableDataset`, for type checkers."""

    @property
    def features(self) -> Any: ...


Records = Iterable[Mapping[str, Any]] | Frame | Dataset


def rows_of(items: Any) -> list[Row] | None:
    """None for anything but a frame or a dataset.

    A frame's empty cell is NaN, and an image is `{"bytes": a data: URL}`, as in an uploaded file.
    """
    if _is_a(items, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise Invalid(
            f"items holds a dataset's splits: {', '.join(map(str, items))}. "
            f"Pass one, such as dataset['{next(iter(items), 'train')}'].",
            field="items",
        )
    if _is_a(items, "datasets", "Dataset", "IterableDataset"):
        return _dataset_rows(items)
    if _is_a(items, "pandas", "DataFrame"):
        return _frame_rows(items)
    if hasattr(items, "columns"):
        raise Invalid(
            f"This {type(items).__name__} cannot be read. Convert it to a pandas frame, or to a "
            "list of dicts.",
            field="items",
        )
    return None


def _frame_rows(frame: Any) -> list[Row]:
    """A named index counts as columns. An unnamed one is left out."""
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in index), *frame.items()]
    headers = [_header(name) for name, _ in columns]
    if twice := [name for name in headers if headers.count(name) > 1]:
        raise Invalid(f"The frame has the column '{twice[0]}' twice.", field="items")
    cells = [map(_frame_cell, column.array) for _, column in columns]
    return [dict(zip(headers, row, strict=True)) for row in zip(*cells, strict=True)]


def _frame_cell(cell: Any) -> Any:
    """One empty cell makes floats of a column's whole numbers, and 4.0 would not match 4."""
    value = _plain(cell)
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS:
        return int(value)
    return math.nan if value is None else value


def _header(name: Any) -> str:
    levels = name if isinstance(name, tuple) else [name]
    return ".".join(str(level) for level in levels if level != "")


def _dataset_rows(dataset: Any) -> list[Row]:
    # Unlike iterating, `to_list` leaves images as their files' bytes. But it skips a transform.
    is_stored = _is_a(dataset, "datasets", "Dataset") and dataset.format["type"] != "custom"
    if _is_a(dataset, "datasets", "IterableDataset"):
        dataset = dataset.with_format(None)  # In some formats, it yields tables and not rows.
    features = dataset.features or {}
    return [
        {name: _dataset_cell(cell, features.get(name)) for name, cell in row.items()}
        for row in (dataset.to_list() if is_stored else dataset)
    ]


def _dataset_cell(cell: Any, feature: Any) -> Any:
    value = _plain(cell)
    if isinstance(value, int) and _is_a(feature, "datasets", "ClassLabel"):
        return feature.int2str(value) if value >= 0 else None
    if isinstance(value, float) and getattr(feature, "dtype", None) == "float32":
        return float(f"{value:.7g}")  # So that 0.1 stays 0.1.
    return value


def _plain(value: Any) -> Any:
    """The value as `encoded` takes it, with None for each kind of blank."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, Mapping):
        if "bytes" in value and value.keys() <= {"bytes", "path"}:  # Hugging Face's media.
            return _stored_file(value["bytes"], value.get("path"))
        members = {str(key): _plain(member) for key, member in value.items()}
        if members.get("type") == "image" and isinstance(members.get("image"), dict):
            members["image"] = members["image"].get("bytes")  # A chat template's content part.
        return members
    if isinstance(value, list | tuple) or (_is_a(value, "numpy", "ndarray") and value.ndim):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        return _from_bytes(value)
    if _is_a(value, "PIL", "Image"):
        return _from_bytes(_file_of(value))
    if _is_a(value, "pandas", "NAType", "NaTType"):
        return None
    if _is_a(value, "pandas", "Period", "Interval") or _is_a(value, "numpy", "datetime64"):
        return str(value)
    if _is_a(value, "numpy", "floating"):
        return _plain(float(str(value)))  # Through text, so that 0.1 stays 0.1.
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def _stored_file(data: Any, path: str | None) -> Any:
    if data is None and path:
        return {"bytes": source_of(image(path))}
    return _from_bytes(data) if isinstance(data, bytes) else data and {"bytes": data}


def _from_bytes(data: bytes) -> Any:
    """An image, or text. Of any other file only the start, by which the service refuses it."""
    if image_type(data):
        return {"bytes": source_of(image(data))}
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    start = base64.b64encode(data[:12]).decode()
    return f"data:application/octet-stream;bytes={len(data)};base64,{start}"


def _file_of(picture: Any) -> bytes:
    file = io.BytesIO()
    if picture.format == "JPEG":  # As PNG, a photograph would be many times larger.
        picture.save(file, "JPEG", quality="keep")
    else:
        (picture if picture.mode in _PNG_MODES else picture.convert("RGB")).save(file, "PNG")
    return file.getvalue()


def _is_a(value: Any, package: str, *classes: str) -> bool:
    """`isinstance`, with no need to import the package."""
    return any(
        kind.__name__ in classes and kind.__module__.partition(".")[0] == package
        for kind in type(value).__mro__
    )
