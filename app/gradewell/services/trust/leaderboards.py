"""Ranks systems: builds the pairs of their responses, and rates them by the judge's verdicts."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

from pydantic_core import to_json

from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid, LimitExceeded
from gradewell.core.outcomes import Notice
from gradewell.core.text import digest
from gradewell.datasets import Row
from gradewell.schemas.comparisons import Leaderboard, LeaderboardOptions, Ranked
from gradewell.services.backend import Backend
from gradewell.services.batches import states
from gradewell.services.batches.checking import Source, valid_rows
from gradewell.services.batches.deriving import Derivation
from gradewell.services.reports.intervals import interval
from gradewell.services.reports.verdicts import WINS
from gradewell.stats.means import ClusteredMean
from gradewell.store.database import Connection
from gradewell.store.reports import of_batches

_SHARED = ("instruction", "context", "reference_answer", "rubric")
_MOST_SYSTEMS = 50
_NO_SYSTEM = "system is required, to say who wrote the response. Map a `system` column in columns."


def pairing(options: LeaderboardOptions) -> Derivation:
    return Derivation("leaderboard", partial(_pairs, options.pairs_per_instruction))


async def leaderboard(backend: Backend, caller: Caller, batch_id: str) -> Leaderboard:
    return await backend.database.read_long(_leaderboard, caller, batch_id)


def _pairs(most: int | None, source: Source, *_: Any) -> Source:
    if source.mode != "absolute":
        raise Invalid("These are pairs already. Grade them as a batch, which has a leaderboard.")
    warnings: list[Notice] = []

    def rows() -> Iterator[Row]:
        alone = 0
        for key, answers in _by_instruction(source).items():
            draw = random.Random(key)
            pairs = [
                (a, b)
                for a, b in combinations(answers, 2)
                if a.values["system"] != b.values["system"]
            ]
            alone += not pairs
            for pair in draw.sample(pairs, most) if most and most < len(pairs) else pairs:
                a, b = draw.sample(pair, 2)  # With one order only, no system is always first.
                item = {name: a.values[name] for name in _SHARED if name in a.values}
                for side, row in (("a", a), ("b", b)):
                    item |= {
                        f"{name}_{side}": row.values.get(name) for name in ("response", "system")
                    }
                theirs = b.values.get("fields", {})
                item["fields"] = {
                    k: v for k, v in a.values.get("fields", {}).items() if theirs.get(k) == v
                }
                yield Row(a.number, item, [])
        warnings.extend(source.warnings)
        if alone:
            message = f"{alone:,} instructions have one system's response only, and are left out."
            warnings.append(Notice(code="unpaired", message=message))

    return Source("relative", rows(), source.column_of, warnings)


def _by_instruction(source: Source) -> dict[str, list[Row]]:
    def fault_of(item: dict[str, Any]) -> Invalid | None:
        return None if item.get("system") else Invalid(_NO_SYSTEM, field="system")

    found, systems, size = defaultdict[str, list[Row]](list), set[str](), 0
    for row in valid_rows(source, fault_of):
        asked = [row.values.get(name) for name in ("instruction", "context", "rubric")]
        found[digest(asked)].append(row)
        systems.add(row.values["system"])
        size += len(to_json(row.values))
        if size > limits.DATASET_METRIC_CHARS or len(systems) > _MOST_SYSTEMS:
            raise LimitExceeded(
                f"A leaderboard takes up to {_MOST_SYSTEMS} systems and "
                f"{limits.DATASET_METRIC_CHARS:,} characters."
            )
    if not any(len({row.values["system"] for row in rows}) > 1 for rows in found.values()):
        raise Invalid("No instruction has responses from two systems.", code="nothing_to_compare")
    return found


def _leaderboard(connection: Connection, caller: Caller, batch_id: str) -> Leaderboard:
    from gradewell.stats.ranking import FEWEST_CLUSTERS, Game, ratings

    batch = states.existing(connection, caller, batch_id)
    if batch.mode != "relative":
        raise Invalid("That batch has no pairs. POST /v1/leaderboards with from_batch builds them.")
    games, won = [], defaultdict[str, ClusteredMean](ClusteredMean)
    for one in of_batches(connection, [batch.id]):
        if one.winner and one.system and one.system_b and one.system != one.system_b:
            games.append(Game(one.cluster, one.system, one.system_b, WINS[one.winner]))
            won[one.system].add(one.cluster, WINS[one.winner])
            won[one.system_b].add(one.cluster, 1 - WINS[one.winner])
    rated = ratings(games) if 0 < len(won) <= _MOST_SYSTEMS else None
    systems = [
        Ranked(
            name=name,
            rating=interval(rated[name]) if rated else None,
            rank=None,
            win_rate=interval(wins.share()),
            games=wins.count,
        )
        for name, wins in sorted(won.items())
    ]
    _rank(systems)
    notes = ["The ranking is the judge's own. Label some pairs to see how far people agree."]
    if not rated:
        notes.append(
            "Ratings need graded pairs that link all the systems, of which there may be "
            f"{_MOST_SYSTEMS}."
        )
    elif systems[0].rank is None:
        notes.append(f"Intervals and ranks need {FEWEST_CLUSTERS} or more different instructions.")
    if batch.failed or batch.pending:
        notes.append(f"{batch.failed + batch.pending:,} pairs have no grade, and are left out.")
    return Leaderboard(
        id=batch.id, batch=batch.public(), systems=systems, sentences=_said(systems), notes=notes
    )


def _rank(systems: list[Ranked]) -> None:
    def strength(system: Ranked) -> float:
        """Rounded, so that equals stay in the order of their names."""
        found = system.rating or system.win_rate
        return round(found.value, 6) if found else 0

    systems.sort(key=strength, reverse=True)
    lows = [one.rating.low for one in systems if one.rating and one.rating.low is not None]
    for system in systems:
        if system.rating and (high := system.rating.high) is not None:
            system.rank = 1 + sum(low > high for low in lows)


def _said(systems: list[Ranked]) -> list[str]:
    leaders = [one.name for one in systems if one.rank == 1]
    if len(leaders) > 1:
        listed = f"{', '.join(leaders[:-1])} or {leaders[-1]}"
        return [f"No system is clearly ahead. The best could be {listed}."]
    return [f"{name} is clearly ahead of the others." for name in leaders]
