import json
import re
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.scripted_judge import reply

ROOT = Path(__file__).parents[1]

CLIENT_PROGRAM = """
import gradewell.compat, pytest
from gradewell import Client, GradewellError, image

with Client() as client:
    row = {"instruction": [image(%r)], "response": "Red."}
    batch = client.wait_for_batch(client.create_batch([row], rubric="clarity"), progress=True)
    assert "4.00" in client.get_batch_report(batch)._repr_html_()
    pytest.raises(GradewellError, client.results_frame, batch).match("pip install pandas pyarrow")
    pytest.raises(GradewellError, Client.embedded).match("Install gradewell too")
"""


def build(project, target, folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder / target]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    return next((folder / target).iterdir())


def link_with_dependencies(requirements, folder):
    """Makes `folder` hold these installed packages, and no others."""
    for wanted in map(Requirement, requirements):
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            found = distribution(wanted.name)
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (folder / name).exists():
                    (folder / name).symlink_to(found.locate_file(name))
            link_with_dependencies(found.requires or (), folder)


def test_the_wheel_grades_with_a_shipped_rubric_outside_the_checkout(configure, tmp_path):
    configure()
    with zipfile.ZipFile(build(ROOT, "wheel", tmp_path)) as wheel:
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


def test_the_client_and_its_plugin_work_with_no_server_library(start, judge, tmp_path, monkeypatch):
    judge.says(reply("Good. [RESULT] 4"))
    with tarfile.open(build(ROOT / "clients/python", "sdist", tmp_path)) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    site = tmp_path / "site"
    with zipfile.ZipFile(build(next((tmp_path / "source").iterdir()), "wheel", tmp_path)) as wheel:
        wheel.extractall(site)
        assert not [name for name in wheel.namelist() if name.startswith("gradewell/")]
    metadata = next(site.glob("*.dist-info/METADATA")).read_text()
    needed = re.findall(r"^Requires-Dist: (\w+)[^;\n]*$", metadata, re.MULTILINE)
    assert needed == ["httpx2", "pydantic"]
    link_with_dependencies([*needed, "pytest-xdist"], site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("GRADEWELL_URL", str(start(work=True).base_url))

    def python(*arguments):
        done = subprocess.run([sys.executable, "-S", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    program = CLIENT_PROGRAM % str(ROOT / "examples/red_circle.png")
    assert python("-c", program).stderr.splitlines()[-1].startswith("1/1")

    Path("test_bot.py").write_text((ROOT / "examples/pytest/test_support_bot.py").read_text())
    output = python("-m", "pytest", "-n", "2", "test_bot.py").stdout
    assert re.search(r"test_the_answer_helps\[refund\] +helpfulness +4 of 5 +\$0.0012", output)
    assert "2 grades. Cost: $0.0024." in output

    Path("test_other.py").write_text(
        "import sys\ndef test(): assert not {'pydantic', 'httpx2'} & set(sys.modules)"
    )
    assert "= gradewell =" not in python("-m", "pytest", "test_other.py").stdout
