"""The client's methods for batches."""

import io
import math
import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Unpack

from gradewell.client import arguments, frames
from gradewell.client.flows import Emit, Flow, Stream, listing, operation
from gradewell.client.progress import progress_bar
from gradewell.client.records import is_table, needs_upload, upload_options, with_empty_responses
from gradewell.client.requests import M, RequestSender, encoded, new_key, segment
from gradewell.client.tables import Records, rows_of
from gradewell.core import json_text, limits
from gradewell.core.errors import Invalid
from gradewell.schemas.batches import ACTIVE, Batch, BatchKind, BatchStatus, Estimate, ResultColumns
from gradewell.schemas.grades import Grade, GradeStatus
from gradewell.schemas.reports import Report
from gradewell.schemas.results import ResultFormat

if TYPE_CHECKING:
    import pandas

Items = Records | Mapping[str, Any] | str | os.PathLike[str] | None

_PROGRESS_SECONDS = 0.5
_POLL_SECONDS = 25


class BatchMethods(RequestSender):
    @operation
    def create_batch(
        self,
        items: Items = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[arguments.BatchOptions],
    ) -> Flow[Batch]:
        """Starts a batch from records, a frame, a dataset, a file's path, or `from_batch`."""
        return self._submit(Batch, items, dict(options), new_key(idempotency_key))

    @operation
    def estimate_batch(
        self, items: Items = None, **options: Unpack[arguments.BatchOptions]
    ) -> Flow[Estimate]:
        """Checks the input and estimates its cost, and no more."""
        return self._submit(Estimate, items, {**options, "dry_run": True}, new_key())

    @operation
    def get_batch(self, batch: Batch | str, *, wait: float = 0) -> Flow[Batch]:
        return self._batch(batch, wait)

    @listing
    def list_batches(
        self,
        *,
        status: BatchStatus | None = None,
        kind: BatchKind | None = None,
        name: str | None = None,
        search: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Stream[Batch]:
        """Newest first. `name` is the whole name, and `search` a part of it."""
        filters = {"name": name, "search": search, "metadata": metadata}
        return self._paginate(Batch, "/v1/batches", status=status, kind=kind, **filters)

    @operation
    def wait_for_batch(
        self,
        batch: Batch | str,
        *,
        progress: bool | Callable[[Batch], object] = False,
        timeout: float | None = None,
    ) -> Flow[Batch]:
        """The batch once it has stopped, which may be a pause: look at its `status`.

        `progress` is true for a bar, or a function of the batch. Raises `TimeoutError`.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        step = _PROGRESS_SECONDS if progress else _POLL_SECONDS
        with progress_bar(shown=progress is True) as show:
            while True:
                wait = max(0, min(step, deadline - time.monotonic()))
                found = yield from self._batch(batch, wait)
                (progress if callable(progress) else show)(found)
                if found.status not in ACTIVE:
                    return found
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"The batch {found.id} is still {found.status}.")

    @listing
    def follow_batch(self, batch: Batch | str) -> Stream[Batch]:
        """The batch each time it changes, until it stops."""
        last = None
        while last is None or last[0] in ACTIVE:
            found = yield from self._batch(batch, _PROGRESS_SECONDS if last else 0)
            if last != (last := (found.status, found.counts, found.usage)):
                yield Emit(found)

    @operation
    def pause_batch(self, batch: Batch | str) -> Flow[Batch]:
        return self._call(Batch, "POST", f"{_path(batch)}/pause", repeatable=True)

    @operation
    def resume_batch(self, batch: Batch | str) -> Flow[Batch]:
        return self._call(Batch, "POST", f"{_path(batch)}/resume", repeatable=True)

    @operation
    def cancel_batch(self, batch: Batch | str) -> Flow[Batch]:
        return self._call(Batch, "POST", f"{_path(batch)}/cancel", repeatable=True)

    @operation
    def retry_batch(self, batch: Batch | str) -> Flow[Batch]:
        """Grades the failed items again, and runs the failed checks again."""
        return self._call(Batch, "POST", f"{_path(batch)}/retry")

    @operation
    def change_batch(
        self,
        batch: Batch | str,
        *,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        max_cost_usd: float | None = None,
        label_overlap: float | None = None,
        remove_cap: bool = False,
        sample_share: float | None = None,
    ) -> Flow[Batch]:
        """`metadata` sets the keys that it has, and removes those whose value is None."""
        body = {
            "name": name,
            "metadata": metadata,
            "max_cost_usd": max_cost_usd,
            "label_overlap": label_overlap,
            "remove_cap": remove_cap or None,
            "sample_share": sample_share,
        }
        return self._call(Batch, "PATCH", _path(batch), body)

    @operation
    def delete_batch(self, batch: Batch | str) -> Flow[None]:
        yield from self._send("DELETE", _path(batch))

    @listing
    def results(
        self,
        batch: Batch | str,
        *,
        status: GradeStatus | None = None,
        rubric: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Stream[Grade]:
        """Its grades in input order. A broken connection loses nothing, and repeats nothing."""
        filters = {"status": status, "rubric": rubric, "metadata": metadata, "fields": fields}
        yield from self._paginate(Grade, "/v1/grades", batch=segment(batch), **filters)
        yield from self._batch(batch, 0)  # A batch that is gone must not look like a short one.

    @operation
    def download_results(
        self,
        batch: Batch | str,
        to: str | os.PathLike[str],
        *,
        format: ResultFormat | None = None,  # noqa: A002
        status: GradeStatus | None = None,
        columns: ResultColumns | None = None,
        rubric: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Flow[Path]:
        """Writes a file in the format of its suffix. If that fails, the file stays as it was.

        `columns="original"` gives your own columns as they came, followed by the verdicts.
        `format="preferences"` gives pairs to train on, as JSON Lines.
        """
        query = {"format": format, "status": status, "columns": columns, "rubric": rubric}
        path = f"{_path(batch)}/results"
        return self._download(path, Path(to), **query, metadata=metadata, fields=fields)

    @operation
    def results_frame(
        self,
        batch: Batch | str,
        *,
        status: GradeStatus | None = None,
        columns: ResultColumns | None = None,
        rubric: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Flow["pandas.DataFrame"]:
        """A row for each item in input order, with the columns of `download_results`."""
        frames.require_libraries()
        filters = {"status": status, "rubric": rubric, "metadata": metadata, "fields": fields}
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "results.parquet")
            yield from self._download(f"{_path(batch)}/results", file, columns=columns, **filters)
            return frames.read_frame(file)

    @operation
    def get_batch_report(
        self,
        batch: Batch | str,
        *,
        width: float | None = None,
        group_by: str | Sequence[str] | None = None,
        rubric: str | None = None,
    ) -> Flow[Report]:
        """`group_by` is such as `"metadata.area"`, or a list of two to cross."""
        query = {"width": width, "group_by": group_by, "rubric": rubric}
        return self._call(Report, "GET", f"{_path(batch)}/report", query=query)

    def _batch(self, batch: Batch | str, wait: float) -> Flow[Batch]:
        return self._call(Batch, "GET", _path(batch), query={"wait": wait})

    def _submit(
        self, model: type[M], items: Any, options: dict[str, Any], key: str, kind: str = "batches"
    ) -> Flow[M]:
        def upload(name: str, file: IO[bytes]) -> Flow[M]:
            parts = {
                "data": {"options": encoded(options).decode()},
                "files": {"file": (name, file)},
            }
            return self._call(model, "POST", f"/v1/{kind}/upload", key=key, **parts)

        if isinstance(items, str | os.PathLike):
            if not Path(items).is_file():
                raise Invalid(f"{items} is not a file.", field="file")
            with Path(items).open("rb") as file:
                return (yield from upload(Path(items).name, file))
        if isinstance(items, Batch):
            raise Invalid("To grade a batch's items again, pass it as from_batch.")
        rows = rows_of(items)
        if isinstance(items, Mapping) and is_table(items):
            options = options | {"name": options.get("name") or ""}
            return (yield from upload("items.json", io.BytesIO(encoded(items))))
        if isinstance(items, Mapping):
            raise Invalid("items must be a list of dicts, a pandas frame or a dataset.")
        listed = list(items) if rows is None and items is not None else rows
        if not (listed and (rows or options.get("columns") or needs_upload(listed))):
            body = encoded({"items": listed, **options})
            if not listed or _fits_in_a_request(body):
                return (yield from self._call(model, "POST", f"/v1/{kind}", body, key=key))
        options = upload_options(listed, options)
        if not options.get("skip_invalid"):
            listed = [with_empty_responses(item, options["columns"]) for item in listed]
        with tempfile.TemporaryFile() as spool:
            spool.writelines(encoded(item) + b"\n" for item in listed)
            spool.flush()
            return (yield from upload("items.jsonl", spool))


def _fits_in_a_request(body: bytes) -> bool:
    return len(body) <= limits.BATCH_BODY_BYTES and not json_text.has_over(
        body.decode(), limits.BATCH_BODY_VALUES
    )


def _path(batch: Batch | str) -> str:
    return f"/v1/batches/{segment(batch)}"
