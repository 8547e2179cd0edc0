"""Grades an app's answers in its own tests. Run: pytest examples/pytest"""

import pytest

from gradewell.testing import assert_passes

ANSWERS = {
    "How do I get a refund?": "Open Orders, choose the order and press Refund. It takes five days.",
    "Do you ship to Norway?": "Yes. Delivery takes about a week, and is free over $50.",
}


def support_bot(question):
    """Stands for your app."""
    return ANSWERS[question]


@pytest.mark.parametrize("question", ANSWERS, ids=["refund", "shipping"])
def test_the_answer_helps(gradewell, question):
    grade = gradewell.grade_absolute(question, support_bot(question), rubric="helpfulness")

    assert_passes(grade, at_least=4)
