"""Whether the response is, holds or matches a given text."""

import re
import warnings

from pydantic import Field, field_validator

from gradewell.metrics.base import Metric
from gradewell.metrics.builtin.text import caseless, without_punctuation
from gradewell.metrics.scores import MetricError
from gradewell.schemas.base import Input


class ExactMatch(Metric):
    """1 if the response equals the reference, else 0."""

    class Config(Input):
        normalize: bool = Field(False, description="Ignore case, punctuation and spacing.")
        ignore_case: bool = False
        ignore_punctuation: bool = False

    config: Config
    allowed_values = (0, 1)

    def check(self, response: str, reference: str) -> int:
        return int(self._form(response) == self._form(reference))

    def _form(self, text: str) -> str:
        config = self.config
        if config.normalize or config.ignore_case:
            text = caseless(text)
        if config.normalize or config.ignore_punctuation:
            text = without_punctuation(text) or text
        return " ".join(text.split()) if config.normalize else text


class Contains(Metric):
    """1 if the response holds `value`, or else the reference."""

    class Config(Input):
        value: str | None = Field(None, min_length=1)
        ignore_case: bool = False

    config: Config
    allowed_values = (0, 1)

    @property
    def _gw_needs(self) -> list[str]:
        return ["response"] if self.config.value else ["response", "reference"]

    def check(self, response: str, reference: str = "") -> int:
        wanted = self.config.value or reference
        if not wanted:
            raise MetricError("The reference is empty, so every response would hold it.")
        if self.config.ignore_case:
            return int(caseless(wanted) in caseless(response))
        return int(wanted in response)


class Regex(Metric):
    """1 if the response matches `pattern`, in Python's syntax.

    It runs in a host, which is killed if a pattern runs away, so it needs neither re2 nor `regex`.
    """

    class Config(Input):
        pattern: str = Field(min_length=1, max_length=2000)
        ignore_case: bool = False
        full_match: bool = Field(False, description="The whole response must match.")

        @field_validator("pattern")
        @classmethod
        def _compiles(cls, pattern: str) -> str:
            try:
                with warnings.catch_warnings(action="ignore"):
                    re.compile(pattern)
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"is not a regular expression: {error}") from None
            return pattern

    config: Config
    allowed_values = (0, 1)

    def check(self, response: str) -> int:
        match = re.fullmatch if self.config.full_match else re.search
        flags = re.IGNORECASE if self.config.ignore_case else 0
        return int(match(self.config.pattern, response, flags) is not None)
