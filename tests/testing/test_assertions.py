import pytest

from gradewell import GradewellError
from gradewell.schemas.grades import Grade
from gradewell.testing import assert_passes

FAILURE = {"code": "judge_refused", "message": "No."}
SCORED = {"score": 3, "scale": (1, 5), "feedback": "Too vague.", "rubric": {"hash": "x"}}


def grade(**more):
    head = {"id": "g", "mode": "absolute", "created_at": "2026-01-01T00:00Z", "status": "graded"}
    return Grade.model_validate(head | more)


def test_what_passes():
    assert_passes(grade(**SCORED, passed=False), at_least=3)
    assert_passes(iter([grade(**SCORED, passed=True), grade(passed=True)]))
    assert_passes(grade(label="safe"), label="safe")
    assert_passes(grade(winner="tie"), winner=["A", "tie"])


@pytest.mark.parametrize(
    ("given", "asked", "message"),
    [
        (grade(**SCORED), {"at_least": 4}, "is 3 on a scale of 1 to 5.*least 4.\nFeedback: Too va"),
        (grade(**SCORED, passed=False), {}, "below the rubric's pass_score"),
        (grade(label="safe"), {"label": "unsafe"}, "label is safe, and must be unsafe"),
        (grade(winner="tie"), {"winner": "A"}, "winner is tie, and must be A"),
        (grade(passed=False, metrics={"n": {"value": 9, "passed": False}}), {}, "n does not pass"),
        (grade(**SCORED, metrics={"n": {"value": 9, "passed": False}}), {"at_least": 2}, "at 9"),
        ([grade(winner="A"), grade(winner="B")], {"winner": "A"}, "1 of 2 grades do not pass"),
    ],
)
def test_what_fails(given, asked, message):
    with pytest.raises(AssertionError, match=message):
        assert_passes(given, **asked)


@pytest.mark.parametrize(
    ("given", "asked", "message"),
    [
        (grade(status="failed", error=FAILURE), {"at_least": 1}, "failed with judge_refused"),
        (grade(**SCORED, passed=True, metrics={"n": {"error": FAILURE}}), {}, "The metric n"),
        (grade(status="pending"), {}, "still pending"),
        (grade(**SCORED), {}, "Give at_least="),
        (grade(**SCORED), {"at_least": 0.8}, "off the scale of 1 to 5"),
        (grade(winner="A"), {"at_least": 1}, "give winner="),
        (grade(**SCORED), {"label": "safe"}, "has no label"),
        ([], {"at_least": 4}, "no grades"),
    ],
)
def test_what_cannot_be_told_is_an_error(given, asked, message):
    with pytest.raises(GradewellError, match=message):
        assert_passes(given, **asked)
