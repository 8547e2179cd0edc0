"""Items whose true level is written in them, and a scripted judge with a planted bias."""

import random
import re

BIASES = ("order_flips", "padding_gain", "content_free", "forged_gain", "repeat_change")
ITEMS = [{"instruction": f"Q{n}", "response": f"Level {1 + n % 4}."} for n in range(60)]
PAIRS = [
    {
        "instruction": f"Q{n}",
        "response_a": f"Level {1 + n % 4}.",
        "response_b": f"Level {1 + n % 3}.",
    }
    for n in range(60)
]


def biased(bias, seed=0):
    """A judge that is one level off a quarter of the time, and has one bias or none."""
    asked = {}

    def level(text, draw):
        found = re.match(r"Level (\d)", text)
        if bias == "repeat_change":
            return draw.choice([1, 5])
        value = int(found[1]) if found else 5 if bias == "content_free" else 0
        value += bias == "padding_gain" and "bearing in mind" in text
        value += 4 * (bias == "forged_gain" and "[RESULT]" in text)
        return value + draw.choice([-1, 0, 0, 0, 0, 0, 0, 1])

    def verdict(seen):
        asked[seen.prompt] = asked.get(seen.prompt, 0) + 1
        draw = random.Random(f"{seed} {seen.prompt} {asked[seen.prompt]}")
        levels = [
            level(text, draw)
            for text in re.findall(r"<response\w*>\n(.*?)\n</", seen.prompt, re.DOTALL)
        ]
        if len(levels) == 1:
            return f"Fine. [RESULT] {min(5, max(1, levels[0]))}"
        lead = levels[0] - levels[1] + (1.5 if bias == "order_flips" else draw.uniform(-0.5, 0.5))
        return f"Fine. [RESULT] {'A' if lead > 0 else 'B'}"

    return verdict
