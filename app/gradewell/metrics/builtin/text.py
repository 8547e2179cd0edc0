"""Words and comparable forms of text, in any script."""

import re
import unicodedata

# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# Python's \w leaves out combining marks, such as the vowels of Indic scripts.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
LETTER = f"(?:[^\\W{_UNSPACED}]|[{_MARKS}])"

_WORD = re.compile(f"[{_UNSPACED}]|{LETTER}+(?:['’]{LETTER}+)*")
_IN_A_NUMBER = re.compile(r"((?<=\d)[.,/:](?=\d)|(?<!\w)[-.](?=\d))")


def caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def without_punctuation(text: str) -> str:
    """A number keeps its own, as 3.14 is not 314 and -5 is not 5."""
    return "".join(
        piece
        if index % 2
        else "".join(c for c in piece if c in "#%&@" or unicodedata.category(c)[0] != "P")
        for index, piece in enumerate(_IN_A_NUMBER.split(text))
    )
