"""Settings of the garbage collector, for a process that Gradewell has to itself."""

import gc


def while_importing() -> None:
    """Imports make many objects and no garbage."""
    gc.set_threshold(1_000_000, 10, 10)


def while_working() -> None:
    """A busy batch holds many objects and leaves few cycles, so collections would find little."""
    gc.set_threshold(200_000, 10, 10)


def after_importing() -> None:
    """Spares every later collection from walking the libraries."""
    gc.freeze()
    while_working()
