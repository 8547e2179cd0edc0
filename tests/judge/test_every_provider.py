"""The behaviours that every provider has, through its real SDK and a server on loopback."""

import asyncio
import gc
import logging

import pytest

from gradewell.backend import open_backend
from gradewell.judge import prices, retries
from gradewell.judge.attempts import Attempt
from gradewell.judge.failures import CallFailed
from gradewell.judge.providers import PROVIDERS, provider_class
from gradewell.judge.request import Request
from gradewell.operations.doctor import examine
from gradewell.schemas.config import JudgeConfig
from gradewell.server import in_background
from gradewell.settings import load_settings
from tests.support.api import ITEM, Api, items, ok, refused, warnings
from tests.support.databases import copy_if_missing
from tests.support.postgres import free_port
from tests.support.scripted_judge import DISCONNECT, Raw, ScriptedJudge
from tests.support.wires import wire_of
from tests.support.wires.base import KEY, Tokens

GOOD = "Sound work. [RESULT] 4"
LONG = "The report says that sales rose in May. " * 110
PRICE = {"input": 2, "output": 10, "cached_input": 0.2, "cache_write": 2.5}


@pytest.fixture(params=PROVIDERS)
def wire(request, judge, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    found = wire_of(request.param)
    judge.says(found.answer(GOOD))
    return found


@pytest.fixture
def api(start, wire, judge):
    return start(**wire.config(judge), price=PRICE)


def send(wire, url, request):
    async def once():
        config = JudgeConfig(provider=wire.provider, model=wire.model, url=url, region=wire.region)
        provider = provider_class(wire.provider)(config, url, KEY)
        try:
            return await provider.send(wire.model, request, provider.encode(request, set()))
        finally:
            await provider.close()

    return asyncio.run(once())


def plain(text="Grade this."):
    return Request([{"role": "user", "content": text}], {})


def test_a_grade_is_asked_for_read_priced_and_reused(api, wire, judge):
    tokens = Tokens(5000, 300, cached=3000, written=1000 * wire.has_breakpoints, thinking=280)
    judge.says(wire.answer(GOOD, tokens, thinking="Perhaps [RESULT] 1"))
    params = {"max_tokens": 9000, "reasoning_effort": "low"}
    template = {"system": "Be fair.", "source": "{{ rubric }} {{ instruction }} {{ response }}"}
    grade = api.grade(params=params, template=template)
    [call], [seen] = api.calls(grade["id"]), judge.seen
    asked = wire.read(seen)

    assert seen.url.partition("?")[0].endswith(wire.path)
    assert (asked.key, asked.max_tokens, asked.effort) == (KEY, 9000, "low")
    assert (asked.system, asked.turns) == ("Be fair.", [("user", call["messages"][1]["content"])])
    assert (grade["score"], grade["feedback"], warnings(grade)) == (4, "Sound work.", [])
    assert (call["prompt_tokens"], call["cached_tokens"]) == (5000, 3000)
    assert (call["completion_tokens"], call["reasoning"]) == (300, "Perhaps [RESULT] 1")
    cost = (2000 - tokens.written) * 2 + tokens.written * 2.5 + 3000 * 0.2 + 300 * 10
    assert grade["usage"]["cost_usd"] == pytest.approx(cost / 1e6)
    assert api.grade(params=params, template=template)["cached"]


def test_a_reply_without_a_verdict_is_asked_again_or_fails(api, wire, judge):
    judge.says(wire.answer("It is thorough."), wire.answer('{"verdict": 5}'))
    grade = api.grade()
    second = wire.read(judge.seen[1])
    assert (grade["score"], warnings(grade)) == (5, ["asked_again"])
    assert [role for role, _ in second.turns] == ["user", "assistant", "user"]
    assert second.schema["required"] == ["verdict"]

    judge.says(wire.answer("Superb. [RESULT] 1", cut_off=True), wire.answer(GOOD))
    assert api.grade(cache=False, params={"max_tokens": 50})["score"] == 4
    assert [wire.read(seen).max_tokens for seen in judge.seen[2:]] == [50, 4096]

    judge.says(wire.answer("Superb. [RESULT] 1", cut_off=True))
    refused(api.absolute(cache=False), 502, "reply_cut_off")

    judge.says(wire.refusal())
    problem = api.absolute(cache=False).json()
    assert (problem["code"], len(api.calls(problem["grade_id"]))) == ("judge_refused", 1)


def test_a_passing_fault_is_retried_by_gradewell_and_not_by_the_sdk(api, wire, judge, monkeypatch):
    monkeypatch.setattr(retries.Retries, "wait_after", lambda *_: 0)
    faults = [wire.fault("throttled"), wire.fault("overloaded"), Raw("<html>Hello</html>")]
    judge.says(*faults, wire.answer(GOOD))
    grade = api.grade()
    codes = [call["error"] and call["error"]["code"] for call in api.calls(grade["id"])]

    assert codes == ["judge_rate_limited", "judge_unavailable", "judge_bad_reply", None]
    assert (grade["score"], judge.requests) == (4, 4)


def test_finished_calls_leave_nothing_for_the_garbage_collector(start, judge, monkeypatch):
    monkeypatch.setattr(
        retries.Retries, "wait_after", lambda _, failed, *__: 0 if failed.transient else None
    )
    api, wire = start(), wire_of("openai")
    api.grade()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        judge.says(wire.fault("throttled"), wire.answer(GOOD), wire.fault("too_long"))
        assert api.grade(cache=False)["usage"]["calls"] == 2
        assert api.absolute(cache=False).json()["code"] == "context_exceeded"
        api.grade()
        gc.collect()
        left = [one for one in gc.garbage if type(one) in (Attempt, Request, CallFailed)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert left == []


def test_a_lasting_fault_fails_at_once_and_shows_no_key(api, wire, judge, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "gradewell")
    codes = {
        "bad_key": "judge_unauthorized",
        "no_model": "judge_not_found",
        "too_long": "context_exceeded",
    }
    for kind, code in codes.items():
        judge.says(wire.fault(kind))
        problem = api.absolute().json()
        [call] = api.calls(problem["grade_id"])
        assert problem["code"] == code
        assert KEY not in f"{problem} {call} {api.fetch('/v1/judges')} {caplog.text}"

    stored = b"".join(file.read_bytes() for file in (tmp_path / "home").glob("*.db*"))
    assert b"[key]" in stored
    assert KEY.encode() not in stored


def test_a_refused_parameter_is_dropped_with_a_warning(api, wire, judge):
    judge.says(wire.fault("no_temperature"), wire.answer(GOOD))
    for _ in range(2):
        grade = api.grade(params={"temperature": 0.5}, cache=False)
        assert warnings(grade) == ["parameter_dropped"]

    assert [wire.read(seen).temperature for seen in judge.seen] == [0.5, None, None]


def test_only_a_start_that_other_calls_share_is_cached(start, wire, judge):
    api = start(**wire.config(judge), work=True)

    def starts():
        found = [wire.read(seen) for seen in judge.seen]
        assert all(one.turns[0][1].startswith(one.cached_start or "") for one in found)
        judge.seen.clear()
        return {one.cached_start for one in found}

    api.grade(response=LONG)
    assert starts() == {None}

    item = {"instruction": ITEM["instruction"], "response": LONG}
    ok(api.post("/v1/grades/bulk", json={"items": [item], "rubrics": ["clarity", "honesty"]}))
    [of_item] = starts()
    api.stopped(api.submit(items(3), rubric=f"Is it right? {LONG}"))
    [of_batch] = starts()
    for shared in (of_item, of_batch):
        assert LONG.strip() in shared if wire.has_breakpoints else shared is None


def test_its_name_and_usual_key_give_a_priced_judge(wire, judge, monkeypatch, sqlite_template):
    monkeypatch.setenv("GRADEWELL_JUDGE_PROVIDER", wire.provider)
    monkeypatch.setenv(wire.key_variable, KEY)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    own = load_settings().judges["default"]
    assert prices.bundled(own.config.model, own.url)(1000, 100, 0, 0) > 0
    monkeypatch.setenv(wire.url_variable, wire.url(judge))
    settings = load_settings()
    assert settings.judges["default"].url == wire.url(judge)
    copy_if_missing(sqlite_template, settings)
    with in_background(settings, work=False) as running, Api(running.url) as api:
        grade = api.grade()
        assert api.fetch("/v1/judges")["data"][0]["provider"] == wire.provider

    assert (grade["score"], wire.read(judge.seen[0]).key) == (4, KEY)
    assert grade["usage"]["cost_usd"] > 0


def test_the_usual_key_does_not_go_to_another_address(start, wire, judge, monkeypatch):
    monkeypatch.setenv(wire.key_variable, "the-usual-key")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    config = wire.config(judge)
    del config["key_env"]

    assert start(**config).grade()["score"] == 4
    assert "the-usual-key" not in str(judge.seen)


def test_doctor_says_what_works_and_which_key_to_check(configure, wire, judge, sqlite_template):
    async def findings():
        copy_if_missing(sqlite_template, settings := load_settings())
        async with open_backend(settings) as backend:
            return [one async for one in examine(backend, backend.single_judges[0])]

    configure(**wire.config(judge))
    judge.says(wire.answer(GOOD), wire.fault("bad_key"))
    first, *_, last = asyncio.run(findings())

    assert (first.level, last.level) == ("ok", "problem")
    assert "Check the key: JUDGE_KEY" in last.text


def test_images_are_sent_in_their_place(wire, judge):
    image = {"hash": "h", "media_type": "image/png", "offset": 4}
    message = {"role": "user", "content": "See: what is it?", "images": [image]}
    send(wire, wire.url(judge), Request([message], {}, images={"h": b"\x89PNG\xff\xfe"}))
    asked = wire.read(judge.seen[0])

    assert asked.images == [("image/png", b"\x89PNG\xff\xfe")]
    assert asked.turns == [("user", "See: what is it?")]


def test_a_lost_connection_is_told_from_one_that_was_never_made(wire, judge):
    judge.says(DISCONNECT)
    for url, dropped in ((wire.url(judge), True), (f"http://127.0.0.1:{free_port()}", False)):
        with pytest.raises(CallFailed, match="connection failed") as failed:
            send(wire, url, plain())
        assert failed.value.dropped is dropped


def test_a_redirect_is_not_followed(wire, judge):
    with ScriptedJudge() as elsewhere:
        judge.says(Raw("Moved.", 307, {"Location": elsewhere.url}))
        with pytest.raises(CallFailed):
            send(wire, wire.url(judge), plain())

    assert elsewhere.requests == 0


def test_a_panel_mixes_providers(start, judge, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    wires = {name: wire_of(name) for name in PROVIDERS}

    def in_its_own_format(seen):
        path = seen.url.partition("?")[0]
        score, wire = next(
            one for one in enumerate(wires.values(), 1) if path.endswith(one[1].path)
        )
        return wire.answer(f"[RESULT] {score}")

    judge.says(in_its_own_format)
    judges = {name: wire.config(judge) for name, wire in wires.items()}
    grade = start({"judges": judges | {"jury": {"panel": list(wires)}}}).grade(judge="jury")

    assert (grade["score"], grade["usage"]["calls"], warnings(grade)) == (3, 5, [])
