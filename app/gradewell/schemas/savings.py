"""What a batch would save, or did save, against its plain bill."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.text import dollars

SavingKind = Literal[
    "reused_replies", "prompt_cache", "one_call", "provider_batch", "cascade", "precision"
]
SavedByKind = dict[SavingKind, float | None]
"""Dollars, or None where a price is unknown. A kind that played no part is left out."""

_TITLES: dict[SavingKind, str] = {
    "reused_replies": "Replies reused",
    "prompt_cache": "The provider's prompt cache",
    "one_call": "One call for each item",
    "provider_batch": "The provider's Batch API",
    "cascade": "The cascade",
    "precision": "Stopping early",
}
# These are measured against calls that were never made.
_ESTIMATED = ("one_call", "cascade", "precision")
PLAIN_BILL = (
    "The bill with no saving: a call for each verdict, at the list price, and to a cascade's "
    "second judge. Null where a price is unknown."
)


class _Amount(Model):
    kind: SavingKind
    saved_usd: float | None = Field(
        description="Negative for an extra cost. Null where a price is unknown."
    )

    @property
    def title(self) -> str:
        return _TITLES[self.kind]


class PossibleSaving(_Amount):
    """What one saving would take off `plain_usd` by itself. Several do not add up."""

    judge: str | None = Field(None, description="For a cascade, the `judge` to ask for.")
    chosen: bool = Field(description="Whether the estimate's `cost_usd` allows for it.")
    assumption: str

    @property
    def title(self) -> str:
        return f"{super().title} {self.judge}" if self.judge else super().title


class Saving(_Amount):
    estimated: bool = Field(description="It rests on the cost of calls that were never made.")


class Savings(Model):
    """What a batch has saved so far. A grade counts once it is done, with nothing failed."""

    plain_usd: float | None = Field(description=PLAIN_BILL)
    saved_usd: float | None = Field(description="`plain_usd` less the cost: the sum of `by_kind`.")
    estimated: bool = Field(description="Whether any part is.")
    by_kind: list[Saving]

    @property
    def sentence(self) -> str:
        if self.saved_usd is None:
            return "What it saved is unknown, for want of a price or a count of tokens."
        amount = ("about " if self.estimated else "") + dollars(abs(self.saved_usd))
        plain = dollars(self.plain_usd)
        if self.saved_usd < 0:
            return f"It cost {amount} more than the plain bill of {plain}."
        return f"It saved {amount} of the plain bill of {plain}."

    @classmethod
    def of(
        cls, saved: Mapping[SavingKind, float | None], cost: float | None, left_out: float = 0
    ) -> Self:
        """`left_out` is how many grades `precision` spared for each one that was done."""
        if left_out:
            so_far = total(cost, *saved.values())
            saved = {**saved, "precision": so_far and round(so_far * left_out, 12)}
        parts = [
            Saving(kind=kind, saved_usd=saved[kind], estimated=kind in _ESTIMATED)
            for kind in _TITLES
            if saved.get(kind, 0) != 0
        ]
        return cls(
            plain_usd=total(cost, *saved.values()),
            saved_usd=None if cost is None else total(*saved.values()),
            estimated=any(part.estimated for part in parts),
            by_kind=parts,
        )


def total(*amounts: float | None) -> float | None:
    """The sum in dollars, which is unknown if any of them is."""
    return None if None in amounts else round(sum(filter(None, amounts)), 12)


def less(amount: float | None, other: float | None) -> float | None:
    return total(amount, other and -other)


def added(first: SavedByKind, second: SavedByKind) -> SavedByKind:
    return first | {kind: total(first.get(kind, 0), more) for kind, more in second.items()}
