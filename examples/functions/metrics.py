"""Two checks on a shop's answers, as decorated functions."""

import re

from gradewell.metrics import Score, discrete_metric, numeric_metric

PRICE = re.compile(r"\$(\d[\d,]*(?:\.\d\d)?)")


@discrete_metric(name="shows_price", allowed_values=["pass", "fail"])
def shows_price(response: str, price: float) -> Score:
    """The answer quotes the listed price, and no other. `price` is a column of the data."""
    quoted = {float(amount.replace(",", "")) for amount in PRICE.findall(response)}
    if quoted == {price}:
        return Score("pass")
    return Score("fail", f"It quotes {sorted(quoted) or 'no price'}, and the price is {price}.")


@numeric_metric(name="answer_length", allowed_values=(0, 1))
def answer_length(response: str) -> float:
    """1 for 8 to 40 words, and less the further it is from that."""
    words = len(response.split())
    return min(1, words / 8, 40 / max(words, 1))
