import re
from pathlib import Path

from tests.support.processes import python
from tests.support.scripted_judge import reply

TESTS = """
from gradewell.testing import assert_passes

def test_low(gradewell):
    assert_passes(gradewell.grade_absolute("Q", "Fine.", rubric="clarity"), at_least=5)

def test_unreadable(gradewell):
    gradewell.grade_absolute("Q", "Odd.", rubric="clarity")

def test_batch(gradewell):
    batch = gradewell.create_batch([{"instruction": "Q", "response": "R"}], rubric="clarity")
    assert_passes(gradewell.results(gradewell.wait_for_batch(batch)), at_least=4)
"""


def test_an_embedded_service_grades_and_the_next_run_reuses_its_replies(configure, judge):
    configure()
    judge.says(lambda seen: reply("Hm." if "Odd." in seen.prompt else "Clear enough. [RESULT] 4"))
    Path("test_app.py").write_text(TESTS)
    plugins = ["--disable-plugin-autoload", "-p", "gradewell.testing.plugin"]

    first, second = (python("-m", "pytest", *plugins).stdout for _ in range(2))

    assert "2 failed, 1 passed" in first
    assert re.search("needs at least 5.\nE +Feedback: Clear enough.", first)
    assert re.search(r"test_low +clarity +4 of 5 +\$0.0012", first)
    assert re.search(r"test_unreadable +clarity +failed: \w+ +\$0.0024", first)
    assert re.search(r"test_batch +clarity +batch of 1, completed +\$0.0012", first)
    assert "3 grades, 1 failed. Cost: $0.0048." in first
    assert "3 grades, 1 failed, 2 from the cache. Cost: $0.0024." in second
