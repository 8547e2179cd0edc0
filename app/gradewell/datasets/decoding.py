"""Works out a file's text encoding, and opens it as text."""

import codecs
import io
import re
from typing import Any, BinaryIO, TextIO

from gradewell.core.errors import InvalidFile
from gradewell.datasets.rows import Warnings, quoted

_BLOCK = 1 << 20
_SAVE = "Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
# UTF-32's mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_LATIN = ("cp1252", "cp1250", "mac_roman")
_OTHER = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]
_BEYOND_ASCII = re.compile(rb"[^\r\n\x80-\xff]{0,20}[\x80-\xff][^\r\n]{0,400}")
_ODD = re.compile(
    r"\ufffd|[a-z][À-ÖØ-ÞŒŠŽŸ]|[a-zA-Z][¡-¬¯-³µ-¿†‡ˆ‰‹›˜ƒ‚„ˇ˘˛˝][a-z]|[a-z][¹³¿]|\b[ŽŸ]\b"
)


class _Borrowed(io.RawIOBase):
    """Keeps a text wrapper from closing the caller's file when it is collected."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def open_text(file: BinaryIO, encoding: str) -> TextIO:
    """The file from its start, with line ends as they are."""
    file.seek(0)
    buffered = io.BufferedReader(_Borrowed(file), 1 << 16)
    return io.TextIOWrapper(buffered, encoding, "surrogatepass", newline="")


def find_encoding(file: BinaryIO, warnings: Warnings) -> str:
    """An encoding in which the whole file can be read, so that no later row can fail on it."""
    file.seek(0)
    start = file.read(4096)
    known = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    if not known and (known := _unmarked_utf16(start)):
        warnings.add(
            "encoding_guessed", f"The file has no byte-order mark; it was read as {known}."
        )
    if not known and len(re.findall(rb"[\x00-\x08\x0e-\x1a]", start)) > 8 + len(start) // 16:
        raise InvalidFile(
            "The file is not text. Use CSV, TSV, JSON, JSON Lines or xlsx.", field="file"
        )
    encoding = known or "utf-8"
    bad = _first_bad_byte(file, encoding)
    if bad is not None and not known:
        file.seek(max(0, bad - 20))
        sample = b"\n".join(_BEYOND_ASCII.findall(file.read(_BLOCK))[:200])
        if not _mostly_utf8(file, bad):
            encoding = _guess(sample)
            bad = _first_bad_byte(file, encoding)
            example = sample.partition(b"\n")[0].decode(encoding, "replace")
            warnings.add(
                "encoding_guessed",
                f"The file is not UTF-8, and was read as {encoding}, which gives "
                f"{quoted(example)}. If that looks wrong, save the file as UTF-8.",
            )
    if bad is not None:
        raise InvalidFile(
            f"Line {_line_at(file, bad, encoding):,} is not valid {encoding.removesuffix('-sig')}: "
            f"the file is cut off there, or mixes encodings. {_SAVE}",
            field="file",
        )
    return encoding


def _unmarked_utf16(start: bytes) -> str | None:
    even, odd = start[:64:2].count(0), start[1:64:2].count(0)
    if min(even, odd) <= 1 and max(even, odd) > max(3, len(start[:64]) // 4):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _first_bad_byte(file: BinaryIO, encoding: str) -> int | None:
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        while block := file.read(_BLOCK):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return max(0, file.tell() - len(error.object) + error.start)
    return None


def _mostly_utf8(file: BinaryIO, bad: int) -> bool:
    """One stray byte must not turn every other accent in a UTF-8 file into two wrong letters."""
    file.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    good = broken = 0
    while file.tell() < bad + _BLOCK and (block := file.read(_BLOCK)):
        text = decoder.decode(block)
        replaced = text.count("\ufffd")
        broken += replaced
        good += len(text) - len(text.encode("ascii", "ignore")) - replaced
    return good >= max(broken, 1)


def _guess(sample: bytes) -> str:
    # Accents stand alone among ASCII letters, while other scripts come in runs. The detector
    # is asked about runs only, since it mistakes short Western files for Central European.
    high = len(re.findall(rb"[\x80-\xff]", sample))
    if (
        2 * sum(map(len, re.findall(rb"(?:[\x80-\xff]{2}|\x82[\x80-\xff]|\x83.){2,}", sample)))
        > high
    ):
        from charset_normalizer import from_bytes

        if best := from_bytes(sample, cp_isolation=_OTHER).best():
            return best.encoding
    return min(_LATIN, key=lambda name: len(_ODD.findall(sample.decode(name, "replace"))))


def _line_at(file: BinaryIO, offset: int, encoding: str) -> int:
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    blocks = (file.read(min(_BLOCK, offset - at)) for at in range(0, offset, _BLOCK))
    return 1 + sum(decoder.decode(block).count("\n") for block in blocks)
