"""How long a response is."""

from typing import Literal

from gradewell.metrics.base import Metric
from gradewell.metrics.builtin.text import words
from gradewell.schemas.base import Input


class _Unit(Input):
    unit: Literal["characters", "words", "lines"] = "characters"

    def length(self, text: str) -> int:
        if self.unit == "characters":
            return len(text)
        return len(words(text) if self.unit == "words" else text.splitlines())


class Length(Metric):
    """The length of the response."""

    config: _Unit
    allowed_values = (0, None)

    def check(self, response: str) -> int:
        return self.config.length(response)


class LengthDifference(Metric):
    """How far the response's length is from the reference's. `signed` makes shorter negative."""

    class Config(_Unit):
        signed: bool = False

    config: Config

    def check(self, response: str, reference: str) -> int:
        difference = self.config.length(response) - self.config.length(reference)
        return difference if self.config.signed else abs(difference)
