"""Plans many items under one set of options, pinning each rubric once."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from gradewell.core.errors import Invalid
from gradewell.core.names import parse_reference
from gradewell.core.rubrics import Composite
from gradewell.core.verdicts import Mode
from gradewell.schemas.options import Options
from gradewell.services.backend import Backend
from gradewell.services.grading import Plan, make_plan
from gradewell.services.pinning import PinnedRubric, pin_rubric, pin_template

_INLINE_KEPT = 256


class Planner:
    """It reads the database and renders templates, which may take a while."""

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
        self._pin: Callable[[Any], PinnedRubric] = lambda form: read(
            pin_rubric, project, form, in_use=in_use
        )
        self._named: dict[str, PinnedRubric] = {}
        self._inline: dict[bytes, PinnedRubric] = {}
        self.rubric = None if rubric is None else self._pinned(rubric)

    @property
    def pinned_options(self) -> dict[str, Any]:
        return self.options.options() | {"template": self.template.form}

    @property
    def is_quick(self) -> bool:
        """Whether a small item under the shared rubric is planned in next to no time."""
        simple = self.rubric is not None and not isinstance(self.rubric.rubric, Composite)
        return simple and self.template.trusted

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
        if isinstance(form, str) and parse_reference(form, "rubric"):
            # Never forgotten, so that a version published meanwhile cannot split the batch.
            return self._named.get(form) or self._named.setdefault(form, self._pin(form))
        if len(self._inline) > _INLINE_KEPT:
            self._inline.clear()
        encoded = to_json(form)
        return self._inline.get(encoded) or self._inline.setdefault(encoded, self._pin(form))
