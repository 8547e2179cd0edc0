"""A spreadsheet's numbers as the text that was typed: it keeps dates and `007` as numbers."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

Style = Callable[[float], str]

_BUILT_IN = (
    {9: "0%", 10: "0%", 22: "y h", 46: "[h]"}
    | dict.fromkeys([*range(14, 18), *range(27, 32), 36, *range(50, 59)], "y")
    | dict.fromkeys([*range(18, 22), *range(32, 36), 45, 47], "h")
)
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?!(?:h+|m+|s+)\])[^\[\]]*\]|general|e[+-]')


def plain(number: float) -> str:
    """To the 15 digits that a spreadsheet shows, so that 0.1 + 0.2 is 0.3 and 4.0 is 4."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e16 else f"{number:.15g}"


def style_of(format_id: int, code: str | None, *, from_1904: bool) -> Style:
    code = _LITERALS.sub("", (code or _BUILT_IN.get(format_id, ""))[:255].lower()).split(";")[0]
    if "[" in code:
        return _duration
    if re.search("[ymdhs]", code):
        return partial(_moment, dated=not re.fullmatch("[^yd]*[hs][^yd]*", code), late=from_1904)
    if "%" in code:
        return lambda number: plain(number * 100) + "%"
    if re.fullmatch("00+", code):
        return lambda number: plain(number).zfill(len(code))
    return plain


def _duration(days: float) -> str:
    minutes, seconds = divmod(round(abs(days) * 86_400), 60)
    return f"{'-' * (days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _moment(days: float, *, dated: bool, late: bool) -> str:
    if not 0 <= days < 2_957_000:
        return plain(days)
    # Excel counts a 29 February 1900 that never was.
    epoch = "1904-01-01" if late else "1899-12-31" if days < 60 else "1899-12-30"
    moment = datetime.fromisoformat(epoch) + timedelta(milliseconds=round(days * 86_400_000))
    text = moment.isoformat(timespec="milliseconds").removesuffix(".000")
    return text.removesuffix("T00:00:00") if dated or days >= 1 else text.partition("T")[2]
