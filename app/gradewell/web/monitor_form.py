"""Turns a monitor into the fields of its form, and the form into a request."""

import json
from contextlib import suppress
from typing import Any

from gradewell.core.errors import Invalid
from gradewell.core.text import as_text
from gradewell.schemas.monitors import Monitor
from gradewell.web import choices
from gradewell.web.fields import number_in
from gradewell.web.item_form import fields_in
from gradewell.web.page_context import PageContext

_NEW = {"sample": "100", "alert_window": "60", "judge": "default"}


async def context(ctx: PageContext, monitor: Monitor | None) -> dict[str, Any]:
    """What the form shows: what was just sent, or else the monitor as it is."""
    own = list(monitor.rubrics) if monitor else []
    stored = [option for option in await choices.rubric_menu(ctx) if option[0] not in own]
    rubrics = [(value, value.replace("@", ", version ")) for value in own] + stored
    if ctx.form:
        values, ticked = ctx.given(*ctx.form), ctx.texts("rubrics")
    elif monitor:
        values, ticked = _NEW | _values_of(monitor), own
    else:
        values, ticked = _NEW, [await choices.likely_rubric(ctx)]
    names = dict.fromkeys(value.partition("@")[0] for value, _ in rubrics)
    return {
        "values": values,
        "rubrics": rubrics,
        "ticked": ticked,
        "alert_rubrics": [("", "The only one ticked"), *((name, name) for name in names)],
        "webhooks": [("", "None"), *((name, name) for name in ctx.backend.settings.webhooks)],
    }


def read(ctx: PageContext, monitor: Monitor | None) -> dict[str, Any]:
    """The fields of a `MonitorChange`. Options that the form lacks are left out."""
    percent = number_in(ctx.text("sample").strip().removesuffix("%"), "The sample")
    if percent is None or not 0 <= percent <= 100:
        raise Invalid("The sample must be a number from 0 to 100.")
    if not (ticked := ctx.texts("rubrics")):
        raise Invalid("Tick at least one rubric.")
    rubrics: Any = ticked
    if monitor and isinstance(own := monitor.rubrics, dict):  # Some may not be stored.
        rubrics = {value.partition("@")[0]: own.get(value, value) for value in ticked}
    return ctx.given("judge") | {
        "match": fields_in(ctx.text("match"), "attribute"),
        "sample": percent / 100,
        "rubrics": rubrics,
        "one_call": bool(ctx.text("one_call")),
        "max_cost_usd_per_day": ctx.number("budget", "The budget"),
        "alert": _alert(ctx),
    }


def _alert(ctx: PageContext) -> dict[str, Any] | None:
    if (below := ctx.number("alert_below", "The alert's score")) is None:
        return None
    return {
        "below": below,
        "rubric": ctx.text("alert_rubric") or None,
        "window_minutes": ctx.number("alert_window", "The window"),
        "webhook": ctx.text("alert_webhook") or None,
    }


def _values_of(monitor: Monitor) -> dict[str, str]:
    values = {
        "match": _match_text(monitor.match),
        "sample": 100 * monitor.sample,
        "judge": monitor.judge,
        "one_call": "on" if monitor.options.get("one_call") else None,
        "budget": monitor.max_cost_usd_per_day,
    }
    if alert := monitor.alert:
        values |= {
            "alert_below": alert.below,
            "alert_rubric": alert.rubric,
            "alert_window": alert.window_minutes,
            "alert_webhook": alert.webhook,
        }
    return {
        name: value if isinstance(value, str) else f"{value:.12g}"
        for name, value in values.items()
        if value is not None
    }


def _match_text(match: dict[str, Any]) -> str:
    """Lines of `name = value`, or JSON where those would not be read back the same."""
    texts = {name: as_text(value) for name, value in match.items()}
    lines = "\n".join(f"{name} = {text}" for name, text in texts.items())
    with suppress(Invalid):
        if "\r" not in lines and fields_in(lines) == texts:
            return lines
    return json.dumps(match, ensure_ascii=False)
