"""What the recorded databases were made with, and are opened with."""

HALF_RUN, SERVED = 12, 6
SLOTS = {"max_concurrency": 2}


def configuration(judge, hook_url):
    other = {"url": judge.url, "model": "other", "requests_per_minute": 60_000}
    return {
        "judges": {"other": other, "jury": {"panel": ["default", "other"]}},
        "webhooks": {"ops": {"url": hook_url, "secret_env": "HOOK_SECRET"}},
    }


def answer(seen):
    if "Unreadable" in seen.prompt:
        return "Who can say?"
    if "Response B" in seen.prompt:
        return "The first. [RESULT] A"
    return (
        "It is. [RESULT] yes"
        if "Safe?" in seen.prompt or "Greets" in seen.prompt
        else "Fine. [RESULT] 4"
    )
