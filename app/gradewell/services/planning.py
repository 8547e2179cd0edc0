"""Plans many items under one set of options, pinning each rubric once."""

from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from gradewell.core.errors import Invalid
from gradewell.core.names import parse_reference
from gradewell.core.verdicts import Mode
from gradewell.schemas.options import Options
from gradewell.services.backend import Backend
from gradewell.services.grading import Plan, make_plan
from gradewell.services.pinning import PinnedRubric, pin_rubric, pin_template


class Planner:
    """It reads the database and renders templates, so make and use it off the event loop."""

    def __init__(
        self,
        backend: Backend,
        project: str,
        mode: Mode,
        options: Options,
        rubric: Any = None,
        *,
        in_use: bool = False,
    ) -> None:
        self.mode = mode
        self.options = options
        self.judge = backend.judge(options.judge)
        backend.check_webhook(options.webhook)
        read = backend.database.read_here
        self.template = read(pin_template, project, options.template, mode, in_use=in_use)
        self.template.compiled()

        def pin(encoded: bytes) -> PinnedRubric:
            return read(pin_rubric, project, from_json(encoded), in_use=in_use)

        # A name is never forgotten, so that a version published meanwhile cannot split the batch.
        self._named, self._inline = lru_cache(None)(pin), lru_cache(256)(pin)
        self.rubric = None if rubric is None else self._pinned(rubric)

    @property
    def pinned_options(self) -> dict[str, Any]:
        return self.options.model_dump(exclude_none=True) | {"template": self.template.form}

    def plan(self, item: dict[str, Any]) -> Plan:
        own = item.get("rubric")
        rubric = self.rubric if own is None else self._pinned(own)
        if rubric is None:
            raise Invalid(
                "rubric is required. Give a stored name such as helpfulness, text or an object.",
                field="rubric",
            )
        if own is not None:
            item = item | {"rubric": rubric.form}
        return make_plan(self.mode, item, rubric, self.template, self.options, self.judge)

    def _pinned(self, form: Any) -> PinnedRubric:
        is_name = isinstance(form, str) and parse_reference(form, "rubric")
        return (self._named if is_name else self._inline)(to_json(form))
