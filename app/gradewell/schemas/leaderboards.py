"""Rankings of many systems."""

from pydantic import Field

from gradewell.core.models import Model
from gradewell.schemas.batches import Batch, BatchOptions, BatchRequest
from gradewell.schemas.estimates import Interval


class LeaderboardOptions(BatchOptions):
    pairs_per_instruction: int | None = Field(
        None, ge=1, le=10_000, description="Grade this many random pairs, and not all of them."
    )


class LeaderboardRequest(LeaderboardOptions, BatchRequest):
    pass


class Standing(Model):
    """A system's figures, by the judge's verdicts or by people's."""

    rating: Interval | None = Field(description="Elo scale: 400 points ahead means 10:1 odds.")
    rank: int | None = Field(description="1 + the number of systems that are clearly ahead.")
    win_rate: Interval | None = Field(description="A tie is half a win.")


class Ranked(Standing):
    """One system on a leaderboard."""

    name: str
    games: int
    wins: int
    ties: int
    losses: int
    labels: int = Field(0, description="Of its `games`, those with a random or imported label.")
    corrected: Standing | None = Field(
        None, description="What people would give, from the labels and the judge."
    )


class Leaderboard(Model):
    id: str = Field(description="Also its batch's id, for the routes under `/v1/batches`.")
    batch: Batch
    systems: list[Ranked] = Field(description="The judge's best first, after any with no game.")
    sentences: list[str]
    notes: list[str]
