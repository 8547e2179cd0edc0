"""Pairs the grades of a comparison's two sides, under one rubric."""

from collections.abc import Sequence
from typing import NamedTuple

from gradewell.core.conversations import task_of
from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.schemas.comparisons import MatchBy, Sides
from gradewell.schemas.shared_rubrics import RubricPair
from gradewell.store import comparisons, grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.comparisons import Side, Systems
from gradewell.store.database import Connection
from gradewell.trust import matching
from gradewell.trust.pair_tally import PairTally


class PairedSides(NamedTuple):
    sides: list[Side]
    batches: Sequence[BatchRecord]
    systems: list[set[Systems]]
    tally: PairTally


def pair_items(
    connection: Connection, batches: Sequence[BatchRecord], query: Sides, rubrics: RubricPair
) -> PairedSides:
    """Pairs the sides' items by id or by instruction, whichever fits if the query names neither."""
    sides = [
        Side(batches[0].id, query.baseline_system, rubrics.baseline),
        Side(batches[1].id, query.candidate_system, rubrics.candidate),
    ]
    systems = [comparisons.systems(connection, side) for side in sides]
    _check_sides(sides, batches, systems)
    replaced = matching.replaced_system(*systems)
    any_system = batches[0].mode == "absolute" and not any(
        len(found) > 1 and comparisons.shares_instructions(connection, side)
        for side, found in zip(sides, systems, strict=True)
    )

    def tallied(match_by: MatchBy) -> PairTally:
        tally, by_id = PairTally(match_by), match_by == "id"
        rows = comparisons.stream_grades(connection, sides, by_id=by_id)
        for old, new in matching.match_items(
            rows, sides, replaced, by_id=by_id, any_system=any_system
        ):
            tally.add(old, new)
        return tally

    tally, hint = tallied(query.match_by or "id"), ""
    if not (tally.matched or any_system or replaced or systems[0] & systems[1]):
        raise nothing_to_compare(
            f"The baseline has {system_list(systems[0]) or 'no system'}, and the candidate has "
            f"{system_list(systems[1]) or 'none'}. Choose one system on each side."
        )
    if query.match_by == "id" and not tally.same_id:
        raise nothing_to_compare(
            "The two sides have no id in common. Match by instruction instead."
        )
    if not tally.has_ids:
        tally.match_by = "instruction"
    elif query.match_by is None:
        # In a spreadsheet, the last row's number counts the header too.
        most_items = max(batch.total // batch.grades_per_item for batch in batches)
        are_row_numbers = tally.highest_id <= most_items + 1
        if tally.unmatched or not tally.same_id or (are_row_numbers and tally.reworded):
            other = tallied("instruction")
            if other.matched > tally.matched or not tally.same_id:
                tally = other
            elif are_row_numbers and _mispairs(connection, tally, other):
                tally, hint = other, " Their ids look like row numbers. To use them, match by id."
    if not tally.matched:
        raise nothing_to_compare(f"The two sides have no instruction in common.{hint}")
    return PairedSides(sides, batches, systems, tally)


def _check_sides(
    sides: Sequence[Side], batches: Sequence[BatchRecord], systems: Sequence[set[Systems]]
) -> None:
    (first, one, _), (second, other, _) = sides
    if first == second and (one is None or other is None or one == other):
        raise Invalid("Name two batches, or two systems of one batch.", field="candidate")
    if batches[0].mode != batches[1].mode:
        raise Invalid("Scores cannot be compared with pairs.", field="candidate")
    for side, found in zip(sides, systems, strict=True):
        if side.system is not None and batches[0].mode == "relative":
            raise Invalid("The systems of a batch of pairs are compared by its leaderboard.")
        if side.system is not None and not found:
            raise nothing_to_compare(f"That batch has no system named '{excerpt(side.system)}'.")


def _mispairs(connection: Connection, by_id: PairTally, by_instruction: PairTally) -> bool:
    """Whether row numbers pair different questions, as after a shuffle or in another dataset."""
    if by_instruction.matched > by_id.matched - by_id.reworded:
        return True
    if not by_id.reworded:
        return False
    found = grades.find_all(connection, [one for pair in by_id.reworded_ids for one in pair])
    asked = {record.id: task_of(record.item) for record in found}
    olds, news = ([asked.get(pair[side]) for pair in by_id.reworded_ids] for side in (0, 1))
    return not matching.are_reworded(olds, news)


def nothing_to_compare(message: str) -> Invalid:
    return Invalid(message, code="nothing_to_compare")


def system_list(systems: set[Systems]) -> str:
    names = (" against ".join(filter(None, one)) for one in systems)
    return excerpt(", ".join(sorted(filter(None, names))), 1000)
