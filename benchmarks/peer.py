"""Grades a file with another tool, 64 calls at once: peer.py NAME JUDGE_URL ITEMS."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

AT_ONCE = 64
RUBRIC = "[Does the response help?]\n" + "\n".join(
    f"Score {n}: The response gives the user {n} fifths of what they need to act."
    for n in range(1, 6)
)
PROMPT = RUBRIC + "\n\nQuestion: {instruction}\n\nAnswer: {response}\n\nExplain, then give a score."

Item = dict[str, str]
Grader = Callable[[list[Item]], int]
"""Returns how many items got a score."""


def each(make: Callable[[], Callable[[Item], Awaitable[object]]]) -> Grader:
    async def grade_all(items: list[Item]) -> int:
        grade, waiting, graded = make(), iter(items), 0

        async def work() -> None:
            nonlocal graded
            for item in waiting:
                [result] = await asyncio.gather(grade(item), return_exceptions=True)
                graded += result is not None and not isinstance(result, Exception)

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
        return graded

    return lambda items: asyncio.run(grade_all(items))


def plain(url: str) -> Grader:
    from openai import AsyncOpenAI

    def make() -> Callable[[Item], Awaitable[object]]:
        client = AsyncOpenAI(base_url=url, api_key="none")

        async def grade(item: Item) -> int:
            messages = [{"role": "user", "content": PROMPT.format(**item)}]
            reply = await client.chat.completions.create(model="scripted", messages=messages)
            return int(re.search(r"\[RESULT\] (\d)", reply.choices[0].message.content)[1])

        return grade

    return each(make)


def ragas(url: str) -> Grader:
    from openai import AsyncOpenAI
    from ragas.llms import llm_factory
    from ragas.metrics import DiscreteMetric

    def make() -> Callable[[Item], Awaitable[object]]:
        llm = llm_factory("scripted", client=AsyncOpenAI(base_url=url, api_key="none"))
        metric = DiscreteMetric(name="help", allowed_values=list("12345"), prompt=PROMPT)
        return lambda item: metric.ascore(llm=llm, **item)

    return each(make)


def prometheus(url: str) -> Grader:
    import os

    os.environ["OPENAI_API_KEY"] = "none"
    from prometheus_eval import PrometheusEval
    from prometheus_eval.litellm import AsyncLiteLLM

    def grade_all(items: list[Item]) -> int:
        model = AsyncLiteLLM(
            "openai/scripted", batch_size=AT_ONCE, requests_per_minute=10**7, api_base=url
        )
        _, scores = PrometheusEval(model=model).absolute_grade(
            instructions=[item["instruction"] for item in items],
            responses=[item["response"] for item in items],
            rubric=RUBRIC,
        )
        return sum(score is not None for score in scores)

    return grade_all


if __name__ == "__main__":
    name, judge_url, path = sys.argv[1:]
    grader = {"plain": plain, "ragas": ragas, "prometheus": prometheus}[name](judge_url)
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    grader(rows[:1])  # Imports that wait for the first call are not part of the measurement.
    cpu, started = time.process_time(), time.monotonic()
    count = grader(rows)
    taken = {"cpu": time.process_time() - cpu, "seconds": time.monotonic() - started}
    print("\n" + json.dumps({"graded": count, **taken}))
