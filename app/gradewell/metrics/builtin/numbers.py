"""Whether the response's number is the reference's."""

import re
from decimal import Decimal
from typing import Literal

from pydantic import Field

from gradewell.core.text import excerpt
from gradewell.metrics.base import Metric
from gradewell.metrics.scores import MetricError, Score
from gradewell.schemas.base import Input

_NUMBER = re.compile(
    r"(?:(?<![\w)])(?P<minus>[-−–])[$€£]?)?"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<power>[eE][-+]?\d{1,3}(?!\d))?(?:/(?P<over>[1-9]\d*)|\^\{?(?P<to>-?\d{1,2}(?!\d)))?"
)

_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")


class NumericCloseness(Metric):
    """1 if the response's last number is within a tolerance of the reference's."""

    class Config(Input):
        tolerance: float = Field(0, ge=0)
        relative_tolerance: float = Field(1e-9, ge=0, description="A share of the reference.")
        pick: Literal["last", "first"] = Field("last", description="Of several numbers.")

    config: Config
    allowed_values = (0, 1)

    def check(self, response: str, reference: str) -> Score:
        found, wanted = self._number(response), self._number(reference)
        if wanted is None:
            raise MetricError(f"The reference '{excerpt(reference)}' holds no number.")
        if found is None:
            return Score(0, "The response holds no number.")
        # In decimals, since 0.4 - 0.3 is over 0.1 in binary.
        fixed, share = (
            Decimal(str(t)) for t in (self.config.tolerance, self.config.relative_tolerance)
        )
        close = abs(found - wanted) <= max(fixed, share * abs(wanted))
        return Score(int(close), f"{found:.12g} against {wanted:.12g}")

    def _number(self, text: str) -> Decimal | None:
        matches = list(_NUMBER.finditer(_FRACTION.sub(r"\1/\2", text)))
        if not matches:
            return None
        match = matches[-1 if self.config.pick == "last" else 0]
        number = Decimal(match["digits"].replace(",", "") + (match["power"] or ""))
        if match["to"] and number:
            number **= int(match["to"])
        return (-number if match["minus"] else number) / Decimal(match["over"] or 1)
