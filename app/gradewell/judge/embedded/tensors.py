"""Reading safetensors files a few rows at a time."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# numpy has no bfloat16, so those values are read as their bits.
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    path: Path
    offset: int


def list_tensors(path: Path) -> list[Tensor]:
    """The tensors in a file. Raises ValueError if it is cut short or of another format."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
        if start > size:
            raise ValueError(f"{path.name} is not a safetensors file")
        header = json.loads(file.read(start - 8))
    header.pop("__metadata__", None)
    tensors = []
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        if start + end > size:
            raise ValueError(f"{path.name} is cut short")
        if entry["dtype"] not in _STORED_AS:
            raise ValueError(f"{name} is stored as {entry['dtype']}")
        tensors.append(Tensor(name, tuple(entry["shape"]), entry["dtype"], path, start + begin))
    return tensors


def read_rows(tensor: Tensor) -> Iterator[NDArray[np.float32]]:
    """The tensor as float32, in blocks of whole rows."""
    width = tensor.shape[-1]
    rows = math.prod(tensor.shape[:-1])
    step = max(1, _VALUES_AT_ONCE // width)
    with tensor.path.open("rb") as file:
        file.seek(tensor.offset)
        for row in range(0, rows, step):
            values = np.fromfile(file, _STORED_AS[tensor.dtype], min(step, rows - row) * width)
            if tensor.dtype == "BF16":
                values = (values.astype(np.uint32) << 16).view(np.float32)
            yield values.astype(np.float32, copy=False).reshape(-1, width)
