"""What an annotator is shown of an item: what the judge is shown, and nothing to bias them."""

import re
from typing import Any

from gradewell.library.pins import pin_template
from gradewell.schemas.options import Options
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection

TEXTS = (
    "instruction",
    "tools",
    "context",
    "context_a",
    "context_b",
    "reference_answer",
    "response",
    "response_a",
    "response_b",
)

# Any template tag except `{% if fields %}`, which prints no field.
_TAG = re.compile(r"\{(?!%-?\s*if fields\s*-?%)[^{}]*\}")
_FIELD = re.compile(r"""\bfields\b(?:(?:\.get\(|\[)\s*(?:"([^"]*)"|'([^']*)')|\.(\w+)\b(?!\())?""")


def fields_in_prompt(fields: dict[str, Any], *sources: str) -> dict[str, Any]:
    """The fields that the template reads. Others could reveal the system, or hold a verdict."""
    used = set()
    for tag in _TAG.findall("\n".join(sources)):
        for names in _FIELD.findall(tag):
            if not any(names):
                return fields
            used.add("".join(names))
    return {name: value for name, value in fields.items() if name in used}


def template_sources(connection: Connection, batch: BatchRecord) -> list[str]:
    form = Options.model_validate({"template": batch.setup["options"]["template"]}).template
    template = pin_template(connection, batch.project, form, batch.mode, in_use=True).inline
    return [text for text in (template.get("system"), template["source"]) if text]
