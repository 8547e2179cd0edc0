"""A scripted judge for benchmarks. Prints its port, and gives its counts at /stats."""

import argparse
import asyncio
import json
import math
import random
import re
import time
from functools import cache

import uvloop
from aiohttp import web

FEEDBACK = "The response answers the question and stays on topic, though it skips a detail. " * 3
OPENINGS = ("Good.", "Fine.", "Clear.", "Sound.", "Useful.", "Decent.", "Solid.")
STRUCTURED = json.dumps({"reason": FEEDBACK, "value": "4"})
# A rubric's heading in a prompt of `one_call`, as it is written in the request's JSON.
HEADING = re.compile(rb"\\n(Rubric \d+[\w: -]*)\\n<rubric")


@cache
def completion(content: str, logprobs: bool, prompt_tokens: int) -> bytes:
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": "stop",
    }
    if logprobs:
        words = [f" {word}" if n else word for n, word in enumerate(content.split(" "))]
        others = [{"token": f" {n}", "logprob": -5.0, "bytes": [32, 48 + n]} for n in range(5, 14)]
        own = [{"token": word, "logprob": -0.1, "bytes": list(word.encode())} for word in words]
        choice["logprobs"] = {"content": [one | {"top_logprobs": [one, *others]} for one in own]}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 60}
    usage["total_tokens"] = sum(usage.values())
    head = {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted"}
    return json.dumps(head | {"choices": [choice], "usage": usage}).encode()


def reply_to(body: bytes, logprobs: bool, number: int) -> bytes:
    # In steps, so that few replies have to be built. Far too low a count reads as a cut prompt.
    prompt_tokens = max(750, len(body) // 1000 * 250)
    if b'"response_format"' in body:
        return completion(STRUCTURED, False, prompt_tokens)
    # Replies in a row differ, so that each has to be read.
    opening = OPENINGS[number % len(OPENINGS)]
    content = f"{opening} {FEEDBACK}[RESULT] {'A' if b'Response B' in body else 4}"
    if headings := HEADING.findall(body):
        content = "\n\n".join(f"## {heading.decode()}\n{content}" for heading in headings)
    return completion(content, logprobs, prompt_tokens)


async def serve(options: argparse.Namespace) -> None:
    draw = random.Random(options.seed)
    stats = {"requests": 0, "throttled": 0, "errors": 0, "replies": 0, "busy": 0.0, "longest": 0.0}
    turns = asyncio.Semaphore(options.queue or 10**6)
    in_flight, allowance, refilled = 0, options.rate, time.monotonic()

    async def answer(request: web.Request) -> web.Response:
        nonlocal in_flight, allowance, refilled
        body, arrived = await request.read(), time.monotonic()
        stats["requests"] += 1
        stats.setdefault("first", arrived)
        allowance = min(options.rate, allowance + (arrived - refilled) * options.rate)
        refilled = arrived
        if in_flight >= options.limit or (options.rate and allowance < 1):
            stats["throttled"] += 1
            error = {"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}}
            return web.json_response(error, status=429, headers={"Retry-After": "1"})
        allowance -= bool(options.rate)
        if draw.random() < options.errors:
            stats["errors"] += 1
            return web.json_response({"error": {"message": "Try again."}}, status=503)
        seconds = options.latency * math.exp(draw.gauss(0, options.sigma))
        if seconds:
            in_flight += 1
            try:
                async with turns:
                    await asyncio.sleep(seconds)
            finally:
                in_flight -= 1
        stats["replies"] += 1
        stats["busy"] += seconds
        stats["last"] = time.monotonic()
        stats["longest"] = max(stats["longest"], stats["last"] - arrived)
        content = reply_to(body, options.logprobs, stats["replies"])
        return web.Response(body=content, content_type="application/json")

    async def report(_: web.Request) -> web.Response:
        return web.json_response(stats)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", answer), web.get("/stats", report)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0, help="The median, in seconds.")
    parser.add_argument("--sigma", type=float, default=0, help="Of the log-normal latency.")
    parser.add_argument("--limit", type=int, default=10**6, help="429 above this many at once.")
    parser.add_argument("--rate", type=float, default=0, help="429 above this many a second.")
    parser.add_argument("--queue", type=int, default=0, help="Serve this many; queue the rest.")
    parser.add_argument("--errors", type=float, default=0, help="The share of 503s.")
    parser.add_argument("--logprobs", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    uvloop.run(serve(parser.parse_args()))
