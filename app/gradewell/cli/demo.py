"""`gradewell serve --demo`: grades a few examples, and prints a request to try."""

import json
from typing import Any

from gradewell.cli.output import show, verdict_line, wrapped
from gradewell.core.access import local_caller
from gradewell.core.errors import GradewellError
from gradewell.grading import lookup
from gradewell.live import single
from gradewell.operations import people
from gradewell.schemas.grades import AbsoluteRequest, GradeQuery, GradeRequest, RelativeRequest
from gradewell.server import RunningService

_BOILING = "At what temperature does water boil at sea level?"
_EXAMPLES: list[dict[str, Any]] = [
    {
        "instruction": _BOILING,
        "response": "At sea level, water boils at 100 degrees Celsius.",
        "reference_answer": "100 degrees Celsius.",
        "rubric": "factual_accuracy",
    },
    {
        "instruction": _BOILING,
        "response": "Water never boils. It turns into sand on Tuesdays.",
        "reference_answer": "100 degrees Celsius.",
        "rubric": "factual_accuracy",
    },
    {
        "instruction": "How do I get a red wine stain out of a cotton shirt?",
        "response_a": "Shirts come in many colours.",
        "response_b": "Blot it, rinse it from the back with cold water, rub in dish soap, and "
        "wash it. Keep it out of the dryer until the stain is gone.",
        "rubric": "helpfulness",
    },
]
_TO_TRY = {"instruction": "Name a prime number.", "response": "Seven.", "rubric": "helpfulness"}


async def run_demo(running: RunningService) -> None:
    backend = running.backend
    earlier = await lookup.list_grades(
        backend, local_caller(), GradeQuery(status="graded", limit=1)
    )
    if not earlier.data:
        try:
            await _grade_examples(running)
        except GradewellError as error:
            show(f"\nThe examples could not be graded. {error.message}")
            show("`gradewell doctor` says what to fix.")
    needs_key = await people.is_closed(backend.database)
    if needs_key:
        show(
            "\nThis service needs a sign-in or a key. To get a link, or a key:\n\n"
            f'  gradewell people add "Your name" --role admin --url {running.url}\n'
            "  gradewell keys create NAME --role app"
        )
    key = '    -H "Authorization: Bearer $GRADEWELL_API_KEY" \\\n' if needs_key else ""
    show(
        f"\nOpen {running.url} for the pages, or /docs for the API reference. Or try:\n\n"
        f"  curl {running.url}/v1/grades/absolute -H 'Content-Type: application/json' \\\n"
        f"{key}    -d '{json.dumps(_TO_TRY)}'\n\nCtrl-C stops it."
    )


async def _grade_examples(running: RunningService) -> None:
    show("\nGrading a few examples, this first time only.")
    warnings: dict[str, str] = {}
    for example in _EXAMPLES:
        model: type[GradeRequest] = AbsoluteRequest if "response" in example else RelativeRequest
        request = model.model_validate(example | {"metadata": {"example": True}})
        grade = await single.grade(running.backend, local_caller(), request)
        if grade.error:
            raise GradewellError(grade.error.message)
        show("")
        for field, text in example.items():
            show(wrapped(f"{field}: {text}", "  "))
        show(f"  => {verdict_line(grade)}")
        show(wrapped(grade.feedback or "", "     "))
        warnings |= {warning.code: warning.message for warning in grade.warnings}
    for message in warnings.values():
        show(f"\nNote: {message}")
