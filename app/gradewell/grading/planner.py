"""Turns items into plans: resolves their rubric and template, and renders their prompts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from gradewell.backend import Backend
from gradewell.core import limits
from gradewell.core.errors import Invalid, InvalidTemplate, LimitExceeded
from gradewell.core.names import parse_reference
from gradewell.core.outcomes import Notice
from gradewell.core.read_ahead import read_ahead
from gradewell.core.rubric_scales import check_template_scale
from gradewell.core.rubrics import CompositeRubric, Rubric
from gradewell.core.verdicts import Mode
from gradewell.grading.metric_checks import MetricChecks
from gradewell.grading.one_call import asked_apart
from gradewell.grading.plan import Plan
from gradewell.library.named_rubrics import pin_rubrics
from gradewell.library.pins import PinnedRubric, PinnedTemplate, pin_rubric, pin_template
from gradewell.prompting.prompts import (
    Prompt,
    PromptInput,
    build_prompts,
    prompt_input,
    under_rubric,
)
from gradewell.prompting.shared_prompts import Sharing, may_mislead
from gradewell.schemas.batches import BulkOptions
from gradewell.schemas.items import required_fields
from gradewell.schemas.options import Options
from gradewell.schemas.rubric_names import RubricForms

_INLINE_RUBRICS_KEPT = 256


class _Prepared(NamedTuple):
    item: dict[str, Any]
    rubric: PinnedRubric | None
    prompt_input: PromptInput | None
    """None for a grade of metrics alone."""
    metric_checks: MetricChecks | None


def check_judged(item: dict[str, Any], mode: Mode) -> None:
    """Raises if the item lacks a field that a judge must see."""
    for name in required_fields(item, mode):
        if name not in item:
            raise Invalid(f"{name} is required.", field=name)


def without_greedy_decoding(params: dict[str, Any]) -> dict[str, Any]:
    """`params`, without what would make the judge give the same reply every time."""
    kept = dict(one for one in params.items() if one not in (("top_k", 1), ("top_p", 0)))
    return kept | {"temperature": 1.0} if kept.get("temperature") == 0 else kept


class Planner:
    """Plans items under one set of options. It blocks on the database and on template workers.

    `in_use` is for options that were accepted earlier, whose versions may since be archived.
    `pinned` holds the template and the shared rubric, if the caller has looked them up.
    """

    def __init__(
        self,
        backend: Backend,
        project: str,
        mode: Mode,
        options: Options,
        rubric: Any = None,
        *,
        rubrics: RubricForms | None = None,
        in_use: bool = False,
        pinned: tuple[PinnedTemplate, PinnedRubric] | None = None,
    ) -> None:
        self._backend, self._project = backend, project
        self._is_new = not in_use
        self.mode = mode
        self.options = options
        self.judge = backend.judge(options.judge)
        self._params = [member.params | options.params.given() for member in self.judge.members]
        backend.check_webhook(options.webhook)
        self.metric_checks = (
            MetricChecks(backend.metrics, options.metrics, mode) if options.metrics else None
        )
        read = backend.database.read_blocking
        self._one_call = isinstance(options, BulkOptions) and options.one_call
        template = options.template
        if template is None and (self._one_call or len(rubrics or ()) > 1):
            template = f"{mode}_rubric_last"
        self.template = (
            pinned[0] if pinned else read(pin_template, project, template, mode, in_use=in_use)
        )
        if self._one_call and "rubrics" not in self.template.compiled().variables:
            raise InvalidTemplate(
                "one_call needs a template that lists the variable rubrics, and this one does not. "
                f"Leave template out, start from {mode}_rubric_last, or turn one_call off.",
                field="template",
            )
        self._pin: Callable[[Any], PinnedRubric] = lambda form: read(
            pin_rubric, project, form, in_use=in_use, mode=mode
        )
        self._named: dict[str, PinnedRubric] = {}
        self._inline: dict[bytes, PinnedRubric] = {}
        self.rubric: PinnedRubric | None = None
        if pinned:
            self.rubric = pinned[1]
        elif rubric is not None:
            self.rubric = self._pinned(rubric)
        self.rubrics: dict[str, PinnedRubric] = (
            read(pin_rubrics, project, rubrics, in_use=in_use, mode=mode) if rubrics else {}
        )

    @property
    def pinned_options(self) -> dict[str, Any]:
        return self.options.options() | {"template": self.template.form}

    @property
    def is_quick(self) -> bool:
        """Whether a small item under the shared rubric is planned in next to no time."""
        simple = self.rubric is not None and not isinstance(self.rubric.rubric, CompositeRubric)
        return simple and self.template.trusted

    def plan(self, item: dict[str, Any]) -> Plan:
        """For a planner without `rubrics`."""
        [[plan]] = self.plan_each([item])
        if isinstance(plan, Invalid):
            raise plan
        return plan

    def plan_each(self, items: Sequence[dict[str, Any]]) -> Iterator[list[Plan | Invalid]]:
        """Yields for each item a plan or an error for each rubric.

        It takes few round trips to a template worker.
        """
        prepared = [self._prepare_grades(item) for item in items]
        inputs = [
            one.prompt_input
            for grades in prepared
            for one in grades
            if isinstance(one, _Prepared) and one.prompt_input
        ]
        built = read_ahead(build_prompts(self.template.compiled(), inputs) if inputs else ())

        def finish(one: _Prepared | Invalid) -> Plan | Invalid:
            if isinstance(one, Invalid):
                return one
            prompts = next(built) if one.prompt_input else []
            try:
                return prompts if isinstance(prompts, Invalid) else self._finish(one, prompts)
            except Invalid as error:
                return error

        for grades in prepared:
            plans = list(map(finish, grades))
            try:
                if self._one_call:
                    self._share_calls(grades, plans)
            except Invalid as error:
                plans = [error for _ in plans]
            yield plans

    def _share_calls(
        self, prepared: Sequence[_Prepared | Invalid], plans: Sequence[Plan | Invalid]
    ) -> None:
        """Gives an item's plans their sections in shared prompts, or a warning of why not."""
        judged = [
            (plan, one.prompt_input)
            for one, plan in zip(prepared, plans, strict=True)
            if isinstance(plan, Plan) and isinstance(one, _Prepared) and one.prompt_input
        ]
        sharing = Sharing(self.mode, [(plan.rubric_name, made) for plan, made in judged])
        if not sharing.saves_calls:
            return
        if any(member.prefill for member in self.judge.members):
            cause = "A judge that answers in two steps gives one verdict at a time"
        elif may_mislead(judged[0][1]):
            cause = "The item holds what looks like a verdict or a rubric's heading"
        else:
            [rendered] = build_prompts(self.template.compiled(), [sharing.prompt_input()])
            if isinstance(rendered, Invalid):
                raise rendered
            for (plan, _), sections in zip(judged, sharing.sections(rendered), strict=True):
                plan.sections.update(sections)
            return
        for plan, _ in judged:
            plan.warnings.append(asked_apart(cause))

    def _prepare_grades(self, item: dict[str, Any]) -> list[_Prepared | Invalid]:
        """Metrics do not depend on the rubric, so only the item's first grade runs them."""
        named = list(self.rubrics.values())
        first = self._prepare(item, named[0] if named else self.rubric, self.metric_checks)
        like = first.prompt_input if isinstance(first, _Prepared) else None
        return [first, *(self._prepare(item, other, None, like) for other in named[1:])]

    def _prepare(
        self,
        item: dict[str, Any],
        rubric: PinnedRubric | None,
        checks: MetricChecks | None,
        like: PromptInput | None = None,
    ) -> _Prepared | Invalid:
        own = item.get("rubric")
        try:
            if own is not None and self.rubrics:
                raise Invalid(
                    "The item has a rubric of its own, which cannot go with rubrics. "
                    "Remove one of the two.",
                    field="rubric",
                )
            rubric = rubric if own is None else self._pinned(own)
            made = self._prompt_input(item, rubric, like) if rubric or not checks else None
            return _Prepared(item, rubric, made, checks)
        except Invalid as error:
            return error

    def _finish(self, prepared: _Prepared, prompts: list[Prompt]) -> Plan:
        item, rubric, options = prepared.item, prepared.rubric, self.options
        params = self._params
        warnings = prepared.prompt_input.warnings if prepared.prompt_input else []
        if prepared.metric_checks:
            prepared.metric_checks.check(item)
        if (
            prompts
            and options.samples > 1
            and (varied := list(map(without_greedy_decoding, params))) != params
        ):
            params = varied
            message = (
                "At temperature 0, top_k 1 or top_p 0 all samples would be the same, so they were "
                "drawn at temperature 1, or without that limit."
            )
            warnings.append(Notice(code="temperature_raised", message=message))
        if rubric and item.get("rubric") is not None:
            item = item | {"rubric": rubric.form}
        return Plan(
            self._backend,
            self._project,
            self.mode,
            item,
            rubric,
            self.template,
            options,
            self.judge,
            params,
            prompts,
            warnings,
            prepared.metric_checks,
        )

    def rubric_of(self, item: dict[str, Any]) -> Rubric | None:
        pinned = self._pinned(item["rubric"]) if "rubric" in item else self.rubric
        return pinned.rubric if pinned else None

    def _prompt_input(
        self, item: dict[str, Any], rubric: PinnedRubric | None, like: PromptInput | None
    ) -> PromptInput:
        """`like` is that of the same item under another rubric."""
        check_judged(item, self.mode)
        if rubric is None:
            raise Invalid(
                "rubric is required. Give a stored name such as helpfulness, text or an object.",
                field="rubric",
            )
        options, template = self.options, self.template.compiled()
        if self._is_new and self.mode == "absolute" and "verdicts" not in template.variables:
            source = self.template.definition
            check_template_scale(f"{source.get('system', '')}\n{source['source']}", rubric.rubric)
        if like:
            made = under_rubric(like, self.mode, rubric.rubric)
        else:
            made = prompt_input(
                self.mode,
                item,
                rubric.rubric,
                template,
                feedback=options.feedback,
                both_orders=options.both_orders,
            )
        questions = len(made.variants) * options.samples * len(self.judge.members)
        if questions > limits.QUESTIONS_PER_GRADE:
            raise LimitExceeded(
                f"This needs {questions:,} calls, one for each sample of each criterion. "
                f"The limit for one grade is {limits.QUESTIONS_PER_GRADE:,}.",
                field="samples",
            )
        return made

    def _pinned(self, form: Any) -> PinnedRubric:
        if isinstance(form, str) and parse_reference(form, "rubric"):
            # Kept for good, so that a version published meanwhile cannot split the batch.
            return self._named.get(form) or self._named.setdefault(form, self._pin(form))
        if len(self._inline) > _INLINE_RUBRICS_KEPT:
            self._inline.clear()
        encoded = to_json(form)
        return self._inline.get(encoded) or self._inline.setdefault(encoded, self._pin(form))
