"""Streamed replies."""

from collections.abc import AsyncIterator
from typing import Any

from fastapi.responses import StreamingResponse

_MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def streams(*media_types: str) -> dict[str, Any]:
    content = {name: {"schema": {"type": "string"}} for name in media_types}
    return {"response_class": StreamingResponse, "responses": {200: {"content": content}}}


DOWNLOADS = streams(*_MEDIA_TYPES.values())


def download(content: AsyncIterator[bytes], name: str, form: str) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return StreamingResponse(content, headers=headers, media_type=_MEDIA_TYPES[form])
