"""Picks one of a batch's rubrics, for whatever is about only one."""

from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.store.batch_record import BatchRecord


def chosen_rubric(batch: BatchRecord, name: str | None) -> str | None:
    """The name as the batch spells it, or None for all the grades of a batch with one rubric.

    Raises for a name that the batch does not have, and for none where it has several.
    """
    names = batch.rubric_names
    if name is None:
        if len(names) > 1:
            message = (
                f"That batch has {len(names)} rubrics. Choose one as rubric: {', '.join(names)}."
            )
            raise Invalid(message, field="rubric")
        return None
    if not names and (pin := batch.setup["rubric_pin"]) and pin["name"]:
        names = [pin["name"]]
    for known in names:
        if known.lower() == name.lower():
            return known
    has = f"It has {', '.join(names)}." if names else "Leave rubric out."
    message = f"That batch has no rubric named '{excerpt(name)}'. {has}"
    raise Invalid(message, code="unknown_rubric", field="rubric")
