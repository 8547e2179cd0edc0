"""From a file to a batch: upload it, map its columns, see the estimate, start."""

import asyncio
from typing import Any

from starlette.datastructures import UploadFile
from starlette.responses import Response

from gradewell.batches import creation, uploads
from gradewell.batches.uploads import StagedUpload, UploadSample
from gradewell.core import limits
from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.text import digest
from gradewell.datasets.decoding import CODE_PAGES
from gradewell.schemas.base import validated
from gradewell.schemas.batches import Batch, BatchOptions, Estimate
from gradewell.web import choices, column_menus, derived_batch_forms
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()

ENCODINGS = [
    ("", "Detect it"),
    ("utf-8", "Unicode (utf-8)"),
    ("utf-16-le", "Unicode (utf-16-le)"),
    ("utf-16-be", "Unicode (utf-16-be)"),
    *((name, f"{script} ({name})") for name, script in CODE_PAGES.items()),
]
# Up to this size, each change to the form checks the whole file again.
_QUICK_BYTES = 5_000_000


@pages.get("/new-batch")
async def ask_for_file(ctx: PageContext, error: GradewellError | None = None) -> Response:
    return ctx.render("upload.html", error, encodings=ENCODINGS)


@pages.post("/new-batch", limit=limits.UPLOAD_BYTES)
async def upload(ctx: PageContext) -> Response:
    file = ctx.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        return await ask_for_file(ctx, Invalid("Choose a file."))
    staged = await uploads.stage(ctx.backend, ctx.caller, file.file, file.filename)
    try:
        await _sample(ctx, staged)
    except Invalid as error:
        await staged.discard()
        return await ask_for_file(ctx, error)
    return ctx.redirect(f"/uploads/{staged.record.id}", None, **ctx.given("rubric", "encoding"))


@pages.get("/uploads/{upload_id}")
async def mapping(
    ctx: PageContext, upload_id: str, error: GradewellError | None = None
) -> Response:
    staged = await uploads.staged(ctx.backend, ctx.caller, upload_id)
    encoding = ctx.text("encoding")
    try:
        sample = await _sample(ctx, staged)
    except Invalid as wrong_encoding:
        if not encoding:
            raise
        # Shows the file as detected, so that the person can choose again.
        error, encoding = wrong_encoding, ""
        sample = await asyncio.to_thread(staged.sample, ctx.text("sheet"), None)
    guesses = await asyncio.to_thread(column_menus.guess_fields, sample)
    has_rubrics = bool({"rubric", "criteria"} & set(guesses))
    return ctx.render(
        "mapping.html",
        error,
        upload=staged.record,
        sample=sample,
        encoding=encoding,
        encodings=ENCODINGS,
        menus=[column_menus.options(column, sample) for column in sample.columns],
        selected=[ctx.text(f"column.{n}", guess) for n, guess in enumerate(guesses)],
        rubrics=await choices.rubric_menu(ctx),
        rubric=ctx.text("rubric", "" if has_rubrics else await choices.likely_rubric(ctx)),
        layout=digest(sample.columns),
        is_quick=staged.record.size < _QUICK_BYTES,
    )


@pages.post("/uploads/{upload_id}/estimate")
async def estimate(ctx: PageContext, upload_id: str) -> Response:
    staged = await uploads.staged(ctx.backend, ctx.caller, upload_id)
    return await derived_batch_forms.estimated(ctx, _submit(ctx, staged, dry_run=True))


@pages.post("/uploads/{upload_id}")
async def start(ctx: PageContext, upload_id: str) -> Response:
    staged = await uploads.staged(ctx.backend, ctx.caller, upload_id)
    try:
        batch: Any = await _submit(ctx, staged, dry_run=False)
    except GradewellError as error:
        return await mapping(ctx, upload_id, error)
    await staged.discard()
    return ctx.redirect(f"/batches/{batch.id}")


async def _sample(ctx: PageContext, staged: StagedUpload) -> UploadSample:
    encoding = validated(BatchOptions, ctx.given("encoding")).encoding
    return await asyncio.to_thread(staged.sample, ctx.text("sheet"), encoding)


async def _submit(ctx: PageContext, staged: StagedUpload, *, dry_run: bool) -> Batch | Estimate:
    sample = await _sample(ctx, staged)
    columns = await asyncio.to_thread(column_menus.selected_columns, ctx, sample)
    mode = column_menus.checked_mode(columns, sample)
    rubrics = choices.rubric_options(ctx)
    if not (rubrics or {"rubric", "criteria"} & columns.keys()):
        raise Invalid("Choose a rubric, or the column that holds each row's own.")
    options = ctx.given("name", "judge", "encoding") | {
        **rubrics,
        **choices.saving_options(ctx),
        "mode": mode,
        "columns": columns,
        "sheet": sample.sheet,
        "max_cost_usd": ctx.number("max_cost_usd", "The spending cap"),
        "skip_invalid": bool(ctx.text("skip_invalid")),
        "dry_run": dry_run,
    }
    checked, key = validated(BatchOptions, options), digest([staged.record.id, options])
    with staged.open() as file:
        return await creation.from_file(
            ctx.backend, ctx.caller, file, staged.record.name, checked, key
        )
