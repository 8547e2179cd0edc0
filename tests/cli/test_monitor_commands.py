"""`gradewell monitors`, and the client's methods for monitors."""

import json
import os

import pytest

from gradewell import Client
from gradewell.core.errors import GradewellError
from tests.support.api import eventually, items


def test_a_monitor_is_created_fed_changed_paused_and_deleted(command, judge):
    def monitors(line):
        return command("monitors", *line.split())

    judge.says(lambda _: "Fine. [RESULT] 5")
    shown = monitors(
        "create shop --rubric helpfulness --match service.name=shop --max-cost-usd-per-day 2 "
        "--alert-below 3.5 --alert-window-minutes 30"
    )
    assert "service.name=shop" in shown
    assert "helpfulness below 3.5 within 30 minutes (longer at low volume)" in shown

    with Client(os.environ["GRADEWELL_URL"]) as client:
        [monitor] = client.list_monitors()
        assert client.add_monitor_items(monitor, items(2)).picked == 2
        eventually(lambda: not client.get_monitor(monitor).pending)
        assert "No grade is low" in monitors("causes shop")
        assert client.get_monitor_causes(monitor).status == "completed"

    changed = json.loads(monitors("change shop --sample 0 --alert-below 3 --remove budget --json"))
    assert (changed["sample"], changed["max_cost_usd_per_day"]) == (0, None)
    assert (changed["alert"]["below"], changed["alert"]["window_minutes"]) == (3, 30)
    assert changed["match"] == {"service.name": "shop"}
    assert "every model call" in monitors("change shop --remove match")
    monitors("pause shop")
    assert monitors("list").splitlines()[1].split()[:5] == ["shop", "paused", "0%", "2", "2"]
    assert "shop is active" in monitors("resume shop")
    with pytest.raises(GradewellError, match="both given and removed"):
        monitors("change shop --alert-below 2 --remove alert")
    monitors("delete shop")
    with pytest.raises(GradewellError, match="No monitor is named"):
        monitors("show shop")
