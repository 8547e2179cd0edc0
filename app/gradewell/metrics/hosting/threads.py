"""Runs a metric that exists only in this process, as in a notebook, on a thread.

A thread cannot be stopped, so one that overruns is left behind.
"""

import asyncio
import inspect
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from gradewell.metrics.base import Metric
from gradewell.metrics.hosting import jobs
from gradewell.metrics.hosting.host import Clock, out_of_time
from gradewell.metrics.scores import MetricError
from gradewell.metrics.tools import Serve


async def do(metric: Metric, job: Mapping[str, Any], serve: Serve, seconds: float) -> Any:
    home = asyncio.get_running_loop()
    outcome = Future[Any]()
    outcome.set_running_or_notify_cancel()
    stops: list[Exception] = []

    async def at_home(tool: str, request: dict[str, Any]) -> dict[str, Any]:
        with clock.stopped():
            try:
                return await serve(tool, request)
            except MetricError as error:
                failed = error
            except Exception as error:  # The grade itself has to stop.
                stops.append(error)
                raise
        raise failed

    async def relay(tool: str, request: dict[str, Any]) -> dict[str, Any]:
        if outcome_is_late:
            raise out_of_time(seconds)
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(at_home(tool, request), home)
        )

    def run() -> None:
        try:
            if job["do"] == "check" and not inspect.iscoroutinefunction(metric.check):
                outcome.set_result(jobs.check_here(metric, job["item"]))
            else:
                outcome.set_result(asyncio.run(jobs.do(metric, metric.calculator, job, relay)))
        except BaseException as error:
            outcome.set_exception(jobs.as_error(error))

    outcome_is_late = False
    try:
        async with asyncio.timeout(seconds) as deadline:
            clock = Clock(deadline)
            threading.Thread(target=run, name="gradewell-metric", daemon=True).start()
            return await asyncio.wrap_future(outcome)
    except TimeoutError:
        raise out_of_time(seconds) from None
    finally:
        outcome_is_late = True
        if stops:
            raise stops[0]
