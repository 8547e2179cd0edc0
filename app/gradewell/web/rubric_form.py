"""A rubric as a form holds it: all text, and perhaps not yet valid."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.rubrics import Definition
from gradewell.web.fields import number_in

Kind = Literal["scale", "labels", "checklist", "weighted", "text"]


class Row(BaseModel):
    """A level, a label, a criterion or a part."""

    name: str = ""
    text: str = ""
    number: str = ""
    rubric: "RubricForm | None" = None


class RubricForm(BaseModel):
    kind: Kind = "scale"
    criteria: str = ""
    pass_score: str = ""
    kept: dict[Kind, list[Row]] = Field(default_factory=dict)
    """The rows of each kind, so that trying another kind loses nothing."""

    @property
    def rows(self) -> list[Row]:
        if self.kind not in self.kept:
            self.kept[self.kind] = _first_rows(self.kind)
        return self.kept[self.kind]

    @property
    def others(self) -> str:
        return _KEPT.dump_json(
            {k: rows for k, rows in self.kept.items() if k != self.kind}
        ).decode()

    @classmethod
    def of(cls, definition: Definition) -> Self:
        if isinstance(definition, str):
            return cls(kind="text", criteria=definition)
        kind, rows = _rows_of(definition)
        criteria = definition.get("criteria") or ""
        pass_score = _shown(definition.get("pass_score"))
        return cls(kind=kind, criteria=criteria, pass_score=pass_score, kept={kind: rows})

    @classmethod
    def read(cls, field: Callable[[str], str], at: str = "r") -> Self:
        kinds = get_args(Kind)
        shown: Any = field(f"{at}.shown") if field(f"{at}.shown") in kinds else "scale"
        kind: Any = field(f"{at}.kind") if field(f"{at}.kind") in kinds else shown
        try:
            kept = _KEPT.validate_json(field(f"{at}.others") or "{}")
        except ValidationError:
            kept = {}
        kept[shown] = []
        while field(f"{(here := f'{at}.{len(kept[shown])}')}.row"):
            row = Row(**{name: field(f"{here}.{name}") for name in ("name", "text", "number")})
            if shown == "weighted" and at.count("r") <= limits.RUBRIC_NESTING:
                row.rubric = cls.read(field, f"{here}.r")
            kept[shown].append(row)
        return cls(
            kind=kind, criteria=field(f"{at}.criteria"), pass_score=field(f"{at}.pass"), kept=kept
        )

    def forms(self, at: str = "r") -> Iterator[tuple[str, "RubricForm"]]:
        """Itself and those inside it, each with the prefix of its fields."""
        yield at, self
        for index, row in enumerate(self.rows):
            if row.rubric:
                yield from row.rubric.forms(f"{at}.{index}.r")

    def add_row(self) -> None:
        row = Row(number="1" if self.kind in ("checklist", "weighted") else "")
        if self.kind == "scale":
            row.number = str(max(self.levels(), default=0) + 1)
        row.rubric = RubricForm() if self.kind == "weighted" else None
        self.rows.append(row)

    def levels(self) -> list[int]:
        numbers = (row.number.strip() for row in self.rows)
        return [int(n) for n in numbers if n.removeprefix("-").isdecimal() and len(n) < 9]

    def definition(self) -> Definition:
        """Raises in the form's own words for what people most often leave out."""
        criteria = self.criteria.strip()
        if not criteria and self.kind not in ("checklist", "weighted"):
            raise Invalid("Write the question that the judge should answer.")
        if self.kind == "text":
            return criteria
        made: dict[str, Any] = {"criteria": criteria} if criteria else {}
        rows = [row for row in self.rows if self.kind == "scale" or _is_filled(row)]
        made |= _READERS[self.kind](rows)
        if (pass_score := number_in(self.pass_score, "The pass mark")) is not None:
            made["pass_score"] = pass_score
        return made

    def lines(self) -> Iterator[str]:
        yield from [self.criteria] if self.criteria else []
        for row in self.rows:
            yield {
                "scale": f"Level {row.number}: {row.text}",
                "labels": f"Label {row.name} (score {row.number or 'none'}): {row.text}",
                "checklist": f"{row.number} points: {row.text}",
            }.get(self.kind, f"Part {row.name} (weight {row.number})")
            yield from (f"    {line}" for line in (row.rubric.lines() if row.rubric else ()))
        yield from [f"Pass mark: {self.pass_score}"] if self.pass_score else []


_KEPT = TypeAdapter(dict[Kind, list[Row]])


def _first_rows(kind: Kind) -> list[Row]:
    if kind == "weighted":
        return [Row(number="1", rubric=RubricForm()) for _ in range(2)]
    return {
        "scale": [Row(number=str(level)) for level in range(1, 6)],
        "labels": [Row(name="yes", number="1"), Row(name="no", number="0")],
        "checklist": [Row(number="1") for _ in range(3)],
    }.get(kind, [])


def _rows_of(given: dict[str, Any]) -> tuple[Kind, list[Row]]:
    if parts := given.get("parts"):
        return "weighted", [
            Row(
                name=p["name"],
                number=_shown(p.get("weight"), "1"),
                rubric=RubricForm.of(p["rubric"]),
            )
            for p in parts
        ]
    if lines := given.get("checklist"):
        return "checklist", [
            Row(text=c["criterion"], number=_shown(c.get("points"), "1")) for c in lines
        ]
    if labels := given.get("labels"):
        details = ((name, one or {}) for name, one in labels.items())
        return "labels", [
            Row(name=name, text=one.get("description") or "", number=_shown(one.get("score")))
            for name, one in details
        ]
    levels = given.get("levels") or {n: given.get(f"score{n}_description") for n in range(1, 6)}
    ordered = sorted(levels.items(), key=lambda level: int(level[0]))
    return "scale", [Row(number=str(int(level)), text=text or "") for level, text in ordered]


def _levels(rows: list[Row]) -> dict[str, Any]:
    levels = [number_in(row.number, "A level") for row in rows]
    if not all(isinstance(level, int) for level in levels):
        raise Invalid("Give each level a whole number.")
    _check_distinct("level", levels, least=2)
    return {
        "levels": {str(level): row.text.strip() for level, row in zip(levels, rows, strict=True)}
    }


def _labels(rows: list[Row]) -> dict[str, Any]:
    names = [" ".join(row.name.split()) for row in rows]
    _check_distinct("label", [name.casefold() for name in names], least=2)
    labels = {}
    for name, row in zip(names, rows, strict=True):
        details = {
            "score": number_in(row.number, f"The score of {name}"),
            "description": row.text.strip(),
        }
        labels[name] = {key: value for key, value in details.items() if value not in (None, "")}
    return {"labels": labels}


def _checklist(rows: list[Row]) -> dict[str, Any]:
    if not rows:
        raise Invalid("Write at least one criterion.")
    return {
        "checklist": [
            {"criterion": row.text.strip(), "points": number_in(row.number or "1", "Points")}
            for row in rows
        ]
    }


def _parts(rows: list[Row]) -> dict[str, Any]:
    _check_distinct("part", [row.name.strip() for row in rows], least=1)
    parts = []
    for row in rows:
        try:
            weight, rubric = number_in(row.number or "1", "Its weight"), row.rubric or RubricForm()
            parts.append(
                {"name": row.name.strip(), "weight": weight, "rubric": rubric.definition()}
            )
        except Invalid as error:
            raise Invalid(f"{row.name}: {error.message}") from None
    return {"parts": parts}


_READERS = {"scale": _levels, "labels": _labels, "checklist": _checklist, "weighted": _parts}


def _check_distinct(noun: str, names: list[Any], least: int) -> None:
    if len(names) < least:
        raise Invalid(f"Add {'two' if least > 1 else 'one'} or more {noun}s.")
    if "" in names:
        raise Invalid(f"Give each {noun} a name.")
    if len(set(names)) < len(names):
        raise Invalid(
            f"The {noun} {max(names, key=names.count)} is there twice. Change or remove one."
        )


def _is_filled(row: Row) -> bool:
    return bool(
        row.name.strip() or row.text.strip() or (row.rubric and row.rubric.criteria.strip())
    )


def _shown(number: Any, default: str = "") -> str:
    return default if number is None else str(number)
