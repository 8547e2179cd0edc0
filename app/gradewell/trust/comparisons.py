"""Compares two batches, or two systems, on the same items."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.batches.results import page_size
from gradewell.batches.setups import setup_of
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.datasets.export_stream import exported
from gradewell.schemas.comparisons import (
    Comparison,
    ComparisonExport,
    ComparisonQuery,
    Difference,
    Move,
    Sides,
)
from gradewell.schemas.estimates import format_interval
from gradewell.schemas.setups import Change
from gradewell.schemas.shared_rubrics import (
    RubricPair,
    changes_under,
    merged,
    rubric_list,
    shared_rubrics,
)
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.trust.baselines import baseline_id
from gradewell.trust.corrected_comparisons import correct
from gradewell.trust.moves import Direction, Moves
from gradewell.trust.pair_tally import PairTally
from gradewell.trust.pairing import PairedSides, nothing_to_compare, pair_items, system_list

# A reference answer changes how a judge scores. If more than this share of the pairs have one on
# a single side, that is reported as a difference between the sides.
_REFERENCE_TOLERANCE = 0.05
_NO_DIFFERENCE = Difference(pairs=0, failed=0, baseline=None, candidate=None, difference=None)


async def compare(backend: Backend, caller: Caller, query: ComparisonQuery) -> Comparison:
    return await backend.database.read_long(_compare, await _batches(backend, caller, query), query)


async def export(backend: Backend, caller: Caller, query: ComparisonExport) -> AsyncIterator[bytes]:
    """Streams every item that moved. If the sides cannot be compared, it raises beforehand."""
    batches = await _batches(backend, caller, query)
    found = await backend.database.read_long(_moves_by_rubric, batches, query)
    size = min(map(page_size, batches))

    async def pages() -> AsyncIterator[list[list[Any]]]:
        for name, moves in found.items():
            directions: dict[Direction, list[int]] = {"fell": moves.fell, "rose": moves.rose[::-1]}
            lead = [] if name is None else [name]
            for direction, pairs in directions.items():
                for start in range(0, len(pairs), size):
                    page = await backend.database.read(
                        moves.read, pairs[start : start + size], direction
                    )
                    yield [[*lead, *move.model_dump(mode="json").values()] for move in page]
        for batch in batches:  # One that was deleted meanwhile must break the download.
            await backend.database.read(states.existing, caller, batch.id)

    columns = [*([] if None in found else ["rubric"]), *Move.model_fields]
    return exported(query.format, columns, pages())


async def _batches(backend: Backend, caller: Caller, query: Sides) -> list[BatchRecord]:
    baseline = await baseline_id(backend, caller, query.baseline, [query.candidate])
    ids = (baseline, query.candidate or baseline)
    return [await backend.database.read(states.existing, caller, one) for one in ids]


def _rubrics(batches: Sequence[BatchRecord], wanted: str | None) -> dict[str, RubricPair]:
    """The rubrics to compare, by name. It is empty where neither side used `rubrics`."""
    old, new = map(setup_of, batches)
    if not (old.rubrics or new.rubrics or wanted):
        return {}
    if not (old.rubrics or new.rubrics):
        raise Invalid("Neither batch has several rubrics to choose from.", field="rubric")
    shared = shared_rubrics(old, new)
    found = {
        name: pair for name, pair in shared.items() if name.lower() == (wanted or name).lower()
    }
    if not found:
        raise nothing_to_compare(
            f"The sides share no rubric{f' named {excerpt(wanted)}' if wanted else ''}. The "
            f"baseline has {rubric_list(old)}, and the candidate has {rubric_list(new)}."
        )
    return found


def _first_rubrics(batches: Sequence[BatchRecord]) -> RubricPair:
    """The rubrics whose grades hold the items' metrics."""
    return RubricPair(*(next(iter(batch.rubric_names), None) for batch in batches))


def _moves_by_rubric(
    connection: Connection, batches: Sequence[BatchRecord], query: Sides
) -> dict[str | None, Moves]:
    pairs: dict[str | None, RubricPair] = dict(_rubrics(batches, query.rubric).items())
    if not pairs or query.moved_by.startswith("metrics."):
        pairs = {None: _first_rubrics(batches)}
    found = ((name, pair_items(connection, batches, query, pair)) for name, pair in pairs.items())
    return {name: Moves(one.tally, one.sides, query.moved_by) for name, one in found}


def _compare(
    connection: Connection, batches: Sequence[BatchRecord], query: ComparisonQuery
) -> Comparison:
    first, shared = _first_rubrics(batches), _rubrics(batches, query.rubric)
    if not shared:
        return _compare_under(connection, batches, query, first)
    by_metric = query.moved_by.startswith("metrics.")
    by_verdict = query.model_copy(update={"moved_by": "score"}) if by_metric else query
    each = {
        name: _compare_under(connection, batches, by_verdict, pair, name)
        for name, pair in shared.items()
    }
    is_single = query.rubric or len(batches[1].rubric_names) < 2
    whole = next(iter(each.values())).model_copy() if is_single else _across_rubrics(each)
    whole.rubrics = each
    if not query.rubric:
        _note_unshared(whole, batches, shared)
    if by_metric or all(setup_of(batch).options.get("metrics") for batch in batches):
        found = _compare_under(connection, batches, query, first)
        whole.metrics = found.metrics
        whole.sentences = [
            *whole.sentences,
            *_sentences(found.metrics, found.matched + found.unmatched - found.unsampled),
        ]
        if by_metric:
            whole.rose, whole.risen = found.rose, found.risen
            whole.fell, whole.fallen = found.fell, found.fallen
    return whole


def _compare_under(
    connection: Connection,
    batches: Sequence[BatchRecord],
    query: ComparisonQuery,
    pair: RubricPair,
    name: str | None = None,
) -> Comparison:
    """The comparison of one rubric's grades. That of a named rubric leaves out the metrics."""
    found = pair_items(connection, batches, query, pair)
    tally, moves = found.tally, Moves(found.tally, found.sides, query.moved_by)

    def listed(pairs: list[int], direction: Direction) -> list[Move]:
        page = pairs[query.offset : query.offset + query.limit]
        return moves.read(connection, page, direction, brief=True)

    mean, pass_rate = tally.score_difference(), tally.pass_difference()
    on_labels = correct(connection, found, mean, pass_rate)
    metrics, changed = {} if name else tally.metric_differences(), _changes(found, pair)
    under = f" under {name}" if name else ""
    named = {f"mean{under}": mean, f"pass rate{under}": pass_rate}
    total = tally.matched + tally.unmatched - tally.unsampled
    return Comparison(
        **dict(mean),
        baseline_id=batches[0].id,
        candidate_id=batches[1].id,
        scale=tally.scale,
        changes=changed,
        match_by=tally.match_by,
        matched=tally.matched,
        unmatched=tally.unmatched,
        ungraded=tally.ungraded,
        unsampled=tally.unsampled,
        reworded=tally.reworded,
        rose=len(moves.rose),
        fell=len(moves.fell),
        risen=listed(moves.rose, "rose"),
        fallen=listed(moves.fell, "fell"),
        pass_rate=pass_rate,
        metrics=metrics,
        sentences=[*_sentences(named, total), *_sentences(metrics, total)],
        notes=[*_notes(tally, changed), *on_labels],
    )


def _across_rubrics(each: dict[str, Comparison]) -> Comparison:
    """The counts and words of all rubrics together. Unlike rubrics have no common mean."""
    changed = merged({name: one.changes for name, one in each.items()})
    own = {name: one.notes[bool(one.changes) :] for name, one in each.items()}
    notes = [
        note if all(note in others for others in own.values()) else f"{name}: {note}"
        for name, some in own.items()
        for note in some
    ]
    counts = {
        count: sum(getattr(one, count) for one in each.values())
        for count in ("failed", "ungraded", "rose", "fell")
    }
    words = {
        "changes": changed,
        "sentences": [sentence for one in each.values() for sentence in one.sentences],
        "notes": [*_changes_note(changed), *dict.fromkeys(notes)],
    }
    blank: dict[str, Any] = {"scale": None, "pass_rate": _NO_DIFFERENCE, "risen": [], "fallen": []}
    return next(iter(each.values())).model_copy(
        update=dict(_NO_DIFFERENCE) | blank | counts | words
    )


def _note_unshared(
    whole: Comparison, batches: Sequence[BatchRecord], shared: dict[str, RubricPair]
) -> None:
    for side, batch in zip(RubricPair._fields, batches, strict=True):
        paired = {getattr(pair, side) for pair in shared.values()}
        if alone := [name for name in batch.rubric_names if name not in paired]:
            note = f"Only the {side} has {', '.join(alone)}, which is not compared."
            whole.notes = [*whole.notes, note]


def _changes(found: PairedSides, rubrics: RubricPair) -> list[Change]:
    """How the sides' setups differ, by the batches' settings and by what their grades recorded."""
    tally = found.tally
    listed = changes_under(setup_of(found.batches[0]), setup_of(found.batches[1]), rubrics)
    subjects = {change.subject for change in listed}
    if not tally.other_rubric:  # Rows' own rubrics can be what the other batch has for all.
        listed = [change for change in listed if change.subject != "rubric"]
    elif "rubric" not in subjects:
        count = f"{tally.other_rubric:,} of {tally.matched:,} items"
        listed.append(Change(subject="rubric", baseline="its own", candidate=f"another on {count}"))
    models = [pair for pair in tally.models if _are_other_models(pair, found.batches)]
    if models and "model" not in subjects:
        old, new = (", ".join(sorted(set(side))) for side in zip(*models, strict=True))
        listed.append(Change(subject="model", baseline=old, candidate=new))
    if sum(tally.only_reference) > _REFERENCE_TOLERANCE * tally.matched:
        old, new = (f"{count:,} that the other side lacks" for count in tally.only_reference)
        listed.append(Change(subject="references", baseline=old, candidate=new))
    if found.systems[0] != found.systems[1]:
        old, new = map(system_list, found.systems)
        listed.append(Change(subject="system", baseline=old or None, candidate=new or None))
    return listed


def _are_other_models(models: Sequence[str], batches: Sequence[BatchRecord]) -> bool:
    """Whether two models really differ. A reply may add a version to the configured name."""
    for model, batch in zip(models, batches, strict=True):
        setup = setup_of(batch)
        # From 0.1.0, or where no metric had to ask, it has only the configured name.
        may_lack_reply = not setup.configured or (setup.options.get("metrics") and not setup.rubric)
        if may_lack_reply and model == batches[0].model == batches[1].model:
            return False
    if all(batch.cascade for batch in batches) and batches[0].model == batches[1].model:
        return False  # An item may be escalated in one run and not in the other.
    old, new = (set(model.split(" + ")) for model in models)
    return not (old <= new or new <= old)  # One of a panel's judges may have failed to vote.


def _sentences(figures: dict[str, Difference], total: int) -> Iterator[str]:
    for name, found in figures.items():
        if (change := found.difference) is None:
            continue
        is_rate = name.startswith("pass rate")
        shown = format_interval(change, percent=is_rate, signed=True)
        left_out = total - found.pairs
        yield (
            f"The candidate's {name} is {found.direction or 'not clearly different'}: {shown} on "
            f"{found.pairs:,} item{'s' * (found.pairs > 1)}"
            + (f", with {left_out:,} left out." if left_out else ".")
        )
        if found.corrected and (people := found.by_people):
            yield (
                f"People would find the candidate's {name} "
                f"{people.direction or 'not clearly different'}: "
                f"{format_interval(found.corrected, percent=is_rate, signed=True)}, from "
                f"{found.baseline_labels:,} labelled items of the baseline and "
                f"{found.candidate_labels:,} of the candidate."
            )


def _changes_note(changed: Sequence[Change]) -> list[str]:
    return [f"The sides differ in: {'; '.join(map(str, changed))}."] if changed else []


def _notes(tally: PairTally, changed: Sequence[Change]) -> Iterator[str]:
    yield from _changes_note(changed)
    if tally.reworded:
        yield f"{tally.reworded:,} items are paired by id, and their instructions differ."
    if tally.unmatched:
        yield f"{tally.unmatched:,} items are on one side only, and are left out."
    if tally.unsampled:
        sampled = tally.matched - tally.unsampled
        yield f"These figures are of a random sample: {sampled:,} of {tally.matched:,} items."
        if tally.reworded:
            yield "If both sides are samples, reworded items are seldom in both. Resume one side."
    if tally.ungraded:
        yield f"{tally.ungraded:,} items lack a grade on one side, which could bias the figures."
    if tally.is_mixed:
        yield "The scales differ, so the figures are of normalized_score."
    if not tally.scale:
        yield "No item has a score on both sides."
