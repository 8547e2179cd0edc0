import asyncio
import heapq

import pytest

from gradewell.core.slots import Slots
from gradewell.judge import concurrency


async def test_lanes_take_turns_and_a_retry_goes_first_in_its_lane():
    slots, order = Slots(1), []
    assert slots.try_acquire()

    async def use(name, lane, first=False):
        await slots.acquire(lane, first=first)
        order.append(name)
        slots.release()

    waiting = [
        ("big 1", "big"),
        ("big 2", "big"),
        ("gone", "live"),
        ("small", "small"),
        ("retry", "big", True),
    ]
    tasks = [asyncio.create_task(use(*one)) for one in waiting]
    await asyncio.sleep(0)
    tasks[2].cancel()
    slots.release()
    await asyncio.wait(tasks)

    assert (order, slots.taken) == (["retry", "small", "big 1", "big 2"], 0)


class Simulation:
    """Keeps a `ConcurrencyLimit` full against a model of a server, on a made-up clock."""

    wanted = True

    def __init__(self, monkeypatch):
        self.now = 1.0
        monkeypatch.setattr(concurrency, "time", self)
        self.capacity = concurrency.ConcurrencyLimit(256, slow_seconds=15)
        self.capacity.slots = self
        self.limit, self.taken, self.throttled = 32, 0, 0

    def monotonic(self):
        return self.now

    def run(self, calls, ends_at):
        flying = []
        for _ in range(calls):
            while self.taken < int(self.limit):
                self.taken += 1
                self.now += 1e-4
                started = self.capacity.started()
                if (end := ends_at(self)) is None:
                    self.throttled += 1
                    self.capacity.throttled(started)
                    self.taken -= 1
                else:
                    heapq.heappush(flying, (end, started))
            end, started = heapq.heappop(flying)
            self.now = max(self.now, end)
            self.capacity.replied(started)
            self.taken -= 1


@pytest.mark.parametrize("room", [4, 48, 150])
def test_the_limit_settles_near_what_the_provider_allows(monkeypatch, room):
    simulation = Simulation(monkeypatch)
    simulation.run(3000, lambda s: None if s.taken > room else s.now + 1)

    assert room <= int(simulation.limit) <= room + 1
    assert simulation.throttled < 90


def test_calls_do_not_pile_up_at_a_server_that_queues(monkeypatch):
    free_at = 0

    def one_at_a_time(simulation):
        nonlocal free_at
        free_at = max(free_at, simulation.now) + 5
        return free_at

    simulation = Simulation(monkeypatch)
    simulation.run(400, one_at_a_time)

    assert simulation.limit <= 6


def test_a_judge_that_is_slow_by_nature_is_not_held_back(monkeypatch):
    simulation = Simulation(monkeypatch)
    simulation.run(2000, lambda s: s.now + 60)

    assert simulation.limit >= 64


def test_the_limit_halves_each_time_that_a_server_drops_all_its_calls():
    limit = concurrency.ConcurrencyLimit(256, slow_seconds=15)
    limits = []
    for _ in range(4):
        starts = [limit.started() for _ in range(32) if limit.slots.try_acquire()]
        for started in starts:
            limit.throttled(started, work_lost=True)
            limit.slots.release()
        limits.append(limit.slots.limit)

    assert limits == [16, 8, 4, 2]


def test_idle_time_is_not_taken_for_a_stall(monkeypatch):
    clock = Simulation(monkeypatch)
    limit = concurrency.ConcurrencyLimit(5, slow_seconds=15)
    clock.now += 3600

    # A call may wait for a budget, a rate or another process between its slot and its start.
    assert [limit.try_acquire() for _ in range(6)] == [True] * 5 + [False]
    limit.started()
    assert limit.wait_for(20) == 0

    clock.now += 10
    assert limit.wait_for(20) == 30
