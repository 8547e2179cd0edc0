"""The pytest plug-in. It imports the client only once a test asks for the fixture."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from gradewell.client import Client


@pytest.fixture(scope="session")
def gradewell(pytestconfig: pytest.Config) -> Iterator[Client]:
    """A Gradewell client: for the service at GRADEWELL_URL, or else for an embedded one."""
    from gradewell.testing.recording import RecordingClient

    connect = RecordingClient if os.environ.get("GRADEWELL_URL") else RecordingClient.embedded
    with connect() as client:
        # It stays registered, as the last test's teardown is reported after this fixture's.
        pytestconfig.pluginmanager.register(client.recorder)
        yield client


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = [
        report
        for group in terminalreporter.stats.values()
        for report in group
        if hasattr(report, "gradewell_entries")
    ]
    if reports:
        from gradewell.testing.summary import summary_lines

        terminalreporter.section("gradewell")
        for line in summary_lines(reports, every_row=terminalreporter.verbosity > 0):
            terminalreporter.line(line)
