"""The command line, as real processes."""

import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.api import eventually

GRADEWELL = [sys.executable, "-m", "gradewell"]


def gradewell(*arguments, status=0, stdin=None):
    done = subprocess.run([*GRADEWELL, *arguments], capture_output=True, text=True, input=stdin)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Process(subprocess.Popen):
    def __init__(self, arguments, log):
        self._log = Path(log.name)
        super().__init__([*GRADEWELL, *arguments], stdout=log, stderr=log)

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def found():
            ended = self.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return eventually(found)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.wait_for(r'Gradewell is at http://[^:]+:([0-9]+)')[1]}"


@contextmanager
def running(*arguments):
    with tempfile.NamedTemporaryFile() as log, Process(arguments, log) as process:
        try:
            yield process
        finally:
            process.kill()
