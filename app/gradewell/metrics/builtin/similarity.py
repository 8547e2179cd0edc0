"""How alike the response and the reference are, from 0 to 1."""

from typing import Literal

from pydantic import Field

from gradewell.metrics.base import Metric
from gradewell.metrics.builtin.text import caseless, words
from gradewell.schemas.base import Input


class _Casing(Input):
    ignore_case: bool = False


class Fuzzy(Metric):
    """One minus the Levenshtein distance over the longer length."""

    config: _Casing
    allowed_values = (0, 1)

    def check(self, response: str, reference: str) -> float:
        from rapidfuzz.distance import Levenshtein

        form = caseless if self.config.ignore_case else None
        return Levenshtein.normalized_similarity(response, reference, processor=form)


class Bleu(Metric):
    """Sentence BLEU, as sacreBLEU computes it, over 100."""

    class Config(_Casing):
        tokenize: Literal["13a", "intl", "zh", "char"] = Field(
            "13a", description="`zh` or `char` for scripts without spaces."
        )

    config: Config
    allowed_values = (0, 1)

    def check(self, response: str, reference: str) -> float:
        from sacrebleu.metrics.bleu import BLEU

        config = self.config
        bleu = BLEU(lowercase=config.ignore_case, tokenize=config.tokenize, effective_order=True)
        return round(float(bleu.sentence_score(response, [reference]).score) / 100, 12)


class RougeL(Metric):
    """From the longest common subsequence of words, ignoring case."""

    class Config(Input):
        measure: Literal["f1", "precision", "recall"] = "f1"

    config: Config
    allowed_values = (0, 1)

    def check(self, response: str, reference: str) -> float:
        from rapidfuzz.distance import LCSseq

        given, wanted = words(caseless(response)), words(caseless(reference))
        if not given or not wanted:
            return 0.0
        sizes = {"precision": len(given), "recall": len(wanted)}
        size = sizes.get(self.config.measure, (len(given) + len(wanted)) / 2)
        return LCSseq.similarity(given, wanted) / size
