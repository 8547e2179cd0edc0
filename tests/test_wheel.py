import json
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_grades_with_a_shipped_rubric_outside_the_checkout(configure, tmp_path):
    configure()
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        assert not [name for name in wheel.namelist() if "scripted" in name or "tests/" in name]

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True)

    # The working folder comes first on the path, so these run the wheel's copy.
    assert python("-c", "from gradewell.settings import *; print(SHIPPED)").startswith(
        str(tmp_path)
    )
    asked = ["grade", "-i", "2 + 2?", "-r", "4", "--rubric", "helpfulness", "--json"]
    assert json.loads(python("-m", "gradewell", *asked))["score"] == 4
