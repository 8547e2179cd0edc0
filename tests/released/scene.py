"""What the recorded databases were made with, and are opened with."""

from tests.released.cache_scene import JUDGE_URL
from tests.support.scripted_judge import by_rubric

HALF_RUN, SERVED = 12, 6
SLOTS = {"max_concurrency": 2}


def configuration(judge, hook_url):
    other = {"url": judge.url, "model": "other", "requests_per_minute": 60_000}
    return {
        "judges": {
            "other": other,
            "jury": {"panel": ["default", "other"]},
            "thrifty": {"cascade": ["other", "default"], "tolerance": 0.25},
            "provider": {"url": JUDGE_URL, "model": "provider"},
        },
        "webhooks": {"ops": {"url": hook_url, "secret_env": "HOOK_SECRET"}},
    }


def answer(seen):
    if seen.headings:
        return by_rubric()(seen)
    if "Name the causes" in seen.prompt:
        return "- Curt: It is too short."
    if "Curt" in seen.prompt:
        return "It fits. [RESULT] Curt"
    if "Rude" in seen.prompt:
        return "It is rude. [RESULT] 1"
    if "Unreadable" in seen.prompt:
        return "Who can say?"
    if "Response B" in seen.prompt:
        return "The first. [RESULT] A"
    return (
        "It is. [RESULT] yes"
        if "Safe?" in seen.prompt or "Greets" in seen.prompt
        else "Fine. [RESULT] 4"
    )
