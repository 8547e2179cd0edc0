"""What a caller may spend on a batch."""

from gradewell.core.access import Caller
from gradewell.core.errors import Forbidden, Invalid
from gradewell.judge.panel import Panel
from gradewell.schemas.batches import Estimate
from gradewell.services.backend import Backend


async def allowed_cap(
    backend: Backend, caller: Caller, judge: Panel, wanted: float | None
) -> float | None:
    priced = await judge.pricing() is not None
    if wanted is not None and not priced:
        raise Invalid(
            f"The judge {judge.name} has no price, so a spending cap cannot be kept. "
            "The operator can set its price in the configuration.",
            code="judge_has_no_price",
            field="max_cost_usd",
        )
    if caller.role != "annotator" or not priced:
        return wanted
    most = backend.settings.annotator_max_cost_usd
    if wanted is not None and wanted > most:
        raise Forbidden(f"An annotator's batch may cost up to ${most:g}.", field="max_cost_usd")
    return most if wanted is None else wanted


def check_calls(backend: Backend, caller: Caller, estimate: Estimate) -> None:
    most = backend.settings.annotator_max_calls
    if caller.role == "annotator" and estimate.cost_usd is None and estimate.calls > most:
        raise Forbidden(
            f"This needs {estimate.calls:,} calls. On a judge with no price, an annotator's batch "
            f"may make {most:,}."
        )
