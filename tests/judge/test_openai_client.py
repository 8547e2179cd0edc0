"""Calls that copy an earlier request, against the first, which the SDK builds."""

import socket

import openai
import pytest

from gradewell.judge.providers.connection_errors import connection_failed
from gradewell.judge.providers.openai_chat.client import OpenAIClient
from gradewell.schemas.config import JudgeConfig
from tests.support.scripted_judge import DISCONNECT, Raw, error

BODY = {"model": "m", "messages": [{"role": "user", "content": "Grüße"}]}


@pytest.fixture
async def client(judge):
    made = OpenAIClient(JudgeConfig(url=judge.url, model="m"), judge.url, "k", "/chat/completions")
    yield made
    await made.close()


async def test_a_later_request_is_the_same_as_the_first(client, judge):
    longer = BODY | {"temperature": 0.5}
    for body in (BODY, BODY, longer):
        await client.post(body)
    first, second, third = judge.seen
    # Each HTTP client offers the encodings that it can read.
    same_encodings = {"accept-encoding": first.headers["accept-encoding"]}
    assert {**second.headers, **same_encodings} == {**first.headers}
    assert (second.url, second.raw) == (first.url, first.raw)
    assert third.body == longer


async def test_each_request_has_the_newest_cookie(client, judge):
    judge.says(*(Raw({}, headers={"Set-Cookie": f"route={n}"}) for n in range(3)))
    for _ in range(3):
        await client.post(BODY)
    assert [seen.headers.get("cookie") for seen in judge.seen] == [None, "route=0", "route=1"]


@pytest.mark.parametrize("step", [error(503), Raw("", 307, {"Location": "/other"}), DISCONNECT])
async def test_a_later_request_fails_as_the_first_does(client, judge, step):
    async def failure():
        try:
            response = await client.post(BODY)
        except openai.APIConnectionError as error:
            failed = connection_failed(error)
            return failed.detail, failed.dropped
        assert not response.is_success
        return response.status_code, response.content

    judge.says(step, "Fine.", step)
    first = await failure()
    await client.post(BODY)
    assert await failure() == first


async def test_every_request_goes_through_the_proxy(judge, monkeypatch):
    monkeypatch.setenv("http_proxy", judge.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.2", 0))  # Unlike 127.0.0.1, this address does not skip proxies.
        url = f"http://127.0.0.2:{refusing.getsockname()[1]}/v1"
        client = OpenAIClient(JudgeConfig(url=url, model="m"), url, "k", "/chat/completions")
        statuses = [(await client.post(BODY)).status_code for _ in range(2)]
        await client.close()
    assert statuses == [200, 200]
