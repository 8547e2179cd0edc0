"""Calls that copy an earlier request, against the first, which the SDK builds."""

import openai
import pytest

from gradewell.judge.providers.openai_chat.client import OpenAIClient
from gradewell.schemas.config import JudgeConfig
from tests.support.scripted_judge import DISCONNECT, Raw, error

BODY = {"model": "m", "messages": [{"role": "user", "content": "Grüße"}]}


@pytest.fixture
async def client(judge):
    made = OpenAIClient(JudgeConfig(url=judge.url, model="m"), judge.url, "k", "/chat/completions")
    yield made
    await made.sdk.close()


async def test_a_later_request_is_the_same_as_the_first(client, judge):
    longer = BODY | {"temperature": 0.5}
    for body in (BODY, BODY, longer):
        await client.post(body)
    first, second, third = judge.seen
    needed = {name: one for name, one in first.headers.items() if "stainless" not in name.lower()}
    assert dict(second.headers) == needed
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
        with pytest.raises(openai.APIError) as raised:
            await client.post(BODY)
        if isinstance(raised.value, openai.APIStatusError):
            return raised.value.status_code, raised.value.response.content
        return type(raised.value.__cause__)

    judge.says(step, "Fine.", step)
    first = await failure()
    await client.post(BODY)
    assert await failure() == first
