"""The operator's metrics, in real hosts."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest

from gradewell.core.errors import ConfigError
from tests.support.api import eventually, ok, refused
from tests.support.scripted_judge import error

HEAD = "import asyncio, os, re, sys, time\nfrom gradewell.metrics import *\n"


@pytest.fixture
def plug(start):
    def start_with(code, metrics=None, file=None, **more):
        Path("mine.py").write_text(HEAD + dedent(code))
        entries = {name: {"source_file": "mine.py"} | own for name, own in (metrics or {}).items()}
        return start({"metrics": entries} | (file or {}), **more)

    return start_with


def bulk(api, responses, *metrics):
    body = {"items": [{"response": response} for response in responses], "metrics": metrics}
    return [grade["metrics"] for grade in ok(api.send_json("/v1/grades/bulk", body))["data"]]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_whatever_goes_wrong_fails_that_metric_on_that_item_alone(plug, kind):
    code = f"""
    @numeric_metric()
    {kind} risky(response):
        print("noise")
        exec(response)
        return 1
    """
    api = plug(code, {"risky": {"timeout_seconds": 1, "processes": 2}})
    faults = {
        "1 / 0": "metric_failed",
        "sys.exit(1)": "metric_failed",
        "os._exit(1)": "metric_failed",
        "time.sleep(600)": "metric_timeout",
        "open('hung', 'w'); re.match('(a+)+$', 'a' * 80 + '!')": "metric_timeout",
    }
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bulk, api, ["pass", *faults, "pass"], "risky", "length")
        eventually(Path("hung").exists)
        assert api.grade()["score"] == 4
    results = running.result()

    assert [one["risky"]["value"] for one in results] == [1, *[None] * len(faults), 1]
    assert [one["risky"]["error"]["code"] for one in results[1:-1]] == list(faults.values())
    assert "ZeroDivisionError: division by zero (mine.py, line 7)" in str(results[1])
    assert all(one["length"]["value"] for one in results)


@pytest.mark.parametrize(
    ("code", "entry", "said"),
    [
        ("def broken(:", {}, r"mine\.py cannot be loaded\. SyntaxError"),
        ("import absent_package", {}, r"absent_package.*line 3"),
        ("os._exit(7)", {}, "exit code 7"),
        ("def mien(response): ...", {}, "nothing named mine. Did you mean mien"),
        ("class A(Metric): ...", {"class_name": "A"}, "no method named check"),
        ("def mine(response): ...", {"colour": 1}, "no option colour"),
        ("def mine(response): ...", {"calculator": "medain"}, "nothing named medain"),
        ("", {"source_file": "absent.py"}, r"absent\.py cannot be read"),
    ],
)
def test_a_broken_plugin_stops_start_up(plug, code, entry, said):
    with pytest.raises(ConfigError, match=rf"gradewell\.yaml: metrics\.mine: .*{said}"):
        plug(code, {"mine": entry})


def test_the_ways_to_load_one(plug):
    Path("installed.py").write_text("def size(response): return len(response)")
    code = """
    @register_metric("named")
    class Anything(Metric):
        def check(self, **item):
            return ",".join(sorted(item))
    """
    sku = {"path": "gradewell.metrics.builtin.matching.Contains", "value": "b"}
    file = {"metric_modules": ["mine.py"], "metrics": {"dotted": "installed.size", "length": sku}}
    api = plug(code, file=file)
    Path("mine.py").write_text("edited since")
    [found] = bulk(api, ["abc"], "named", {"name": "dotted", "min": 4}, "length")
    asked = api.absolute(metrics=[{"name": "length", "value": "x"}])

    assert [one["value"] for one in found.values()] == ["response", 3, 1]
    assert found["dotted"]["passed"] is False
    assert "set up by the operator" in refused(asked, 422, "invalid_request")["detail"]


def test_calculators_and_dataset_metrics(plug):
    code = """
    def size(response): return 1 / len(response) and len(response)
    def spread(values): return max(values) - min(values)
    def broken(values): raise KeyError("oops")
    def joined(predictions, references): return "".join(predictions + references)
    """
    metrics = {
        "size": {"calculator": "spread"},
        "other": {"function_name": "size", "calculator": "broken"},
        "joined": {},
    }
    api = plug(code, metrics, work=True)
    items = [
        {"response": r, "reference_answer": "-", "system": r[:1] or "a"} for r in ("a", "bbbb", "")
    ]
    batch = api.stopped(api.submit(items, rubric=None, metrics=list(metrics)))
    report = api.fetch(f"/v1/batches/{batch['id']}/report")
    size = report["metrics"]["size"]

    assert (size["calculator"], size["value"], size["mean"]["value"]) == ("spread", 3, 2.5)
    assert (size["count"], size["errors"]) == (2, {"metric_failed": 1})
    assert "KeyError" in report["metrics"]["other"]["error"]["message"]
    assert report["metrics"]["joined"]["value"] == "abbbb---"
    assert report["systems"]["b"]["metrics"]["joined"]["value"] == "bbbb-"
    assert "batch" in refused(api.absolute(metrics=["joined"]), 422, "invalid_request")["detail"]


ASKS = """
async def asks(response, judges):
    reply = await judges.ask("Kind?", about={"response": response})
    return Score(reply.verdict, reply.feedback)
"""


def test_a_question_to_the_judge_is_stored_counted_cached_and_not_timed(plug, judge):
    async def slowly(_):
        await asyncio.sleep(1.5)
        return "Warm. [RESULT] yes"

    judge.says(slowly)
    api = plug(ASKS, {"asks": {"timeout_seconds": 1, "passing": ["yes"]}})
    first, again = (api.grade(rubric=None, metrics=["asks"]) for _ in range(2))

    assert first["metrics"]["asks"] == {
        "value": "yes",
        "passed": True,
        "reason": "Warm.",
        "error": None,
    }
    assert (first["usage"]["calls"], again["usage"]["calls"], again["metrics"]) == (
        1,
        0,
        first["metrics"],
    )
    assert [call["part"] for call in api.calls(first["id"])] == ["metric asks"]
    assert "<response>\nFour.\n</response>" in judge.seen[0].prompt


def test_a_batch_pauses_for_a_metrics_judge_and_keeps_its_cap(plug, judge):
    judge.says(error(401))
    api = plug(ASKS, {"asks": {}}, work=True)
    batch = api.stopped(api.submit(30, rubric=None, metrics=["asks"], max_cost_usd=0.01))
    assert (batch["status_code"], batch["counts"]["pending"]) == ("judge_unauthorized", 30)

    judge.says("[RESULT] no")
    batch = api.stopped(batch, "resume")
    assert batch["status_code"] == "cost_cap"
    assert 0 < batch["usage"]["cost_usd"] <= 0.01

    ok(api.patch(f"/v1/batches/{batch['id']}", json={"max_cost_usd": 9}))
    batch = api.stopped(batch, "resume")
    assert [grade["metrics"]["asks"]["value"] for grade in api.results(batch)] == ["no"] * 30


def test_real_ragas_and_langchain_metrics_load_as_they_are(start, monkeypatch):
    monkeypatch.setenv("RAGAS_DO_NOT_TRACK", "true")
    Path("theirs.py").write_text(
        dedent("""
        import asyncio
        from ragas.metrics import MetricResult, discrete_metric, numeric_metric
        from langchain_classic.evaluation import StringEvaluator

        @discrete_metric(name="polite", allowed_values=["yes", "no"])
        def is_polite(user_input: str, response: str):
            return MetricResult(value=response or None, reason=user_input)

        @numeric_metric(name="share", allowed_values=(0, 1))
        async def share(response: str):
            await asyncio.sleep(0.01)
            return len(response) / 4

        class Echo(StringEvaluator):
            def _evaluate_strings(self, *, prediction, input=None, **kwargs):
                return {"score": len(prediction), "reasoning": input}
        """)
    )
    metrics = {
        "polite": "theirs.py",
        "share": "theirs.py",
        "echo": {"source_file": "theirs.py", "class_name": "Echo"},
        "same": {
            "path": "langchain_classic.evaluation.ExactMatchStringEvaluator",
            "ignore_case": True,
        },
    }
    api = start({"metrics": metrics})

    def found(name, response):
        grade = api.grade(rubric=None, metrics=[name], response=response, reference_answer="YES")
        one = grade["metrics"][name]
        return one["error"]["code"] if one["error"] else (one["value"], one["reason"])

    asked = "What is 2 + 2?"
    assert [found(name, "yes") for name in metrics] == [
        ("yes", asked),
        (0.75, None),
        (3, asked),
        (1, None),
    ]
    assert [found(name, "maybe") for name in ("polite", "share")] == ["metric_invalid_value"] * 2
    assert found("polite", "") == "metric_failed"
