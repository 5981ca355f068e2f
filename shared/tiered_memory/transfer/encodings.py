"""Telling a file's encoding from its bytes, and saying so when they do not tell."""

import codecs
import re

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"\x84\x31\x95\x33": "gb18030",
}
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_LOWER_CASE = "àáâãäåæçèéêëìíîïñòóôõöøœùúûüß"
_WESTERN = frozenset(f"{_LOWER_CASE}{_LOWER_CASE.upper()}€£¥…‘’‚“”„«»•–—™©®°±×·½¼²µ§¿¡ªº´\xa0")


def from_start(start: bytes) -> str | None:
    """By a byte order mark, or by the zero bytes that UTF-16 and UTF-32 put beside ASCII characters."""
    if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
        return marked
    if b"\0" not in start:
        return None
    if start[2:4] == start[6:8] == b"\0\0" or start[0:2] == start[4:6] == b"\0\0":
        return "utf-32-le" if start[2:4] == b"\0\0" else "utf-32-be"
    even, odd = start[::2].count(0), start[1::2].count(0)
    # Text that reads as UTF-8 may hold a stray zero. In Chinese UTF-16, only the line ends may have one.
    fewest = 1 if start.decode(errors="replace").count("\ufffd") > len(start) // 10 else len(start) // 8
    if max(even, odd) > max(4 * min(even, odd), fewest, len(start) // 1000):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def from_sample(sample: bytes, *, whole: bool) -> str | None:
    """For bytes that go beyond ASCII. `whole` says that the file ends with them."""
    as_utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample, whole)
    foreign = "".join(_BEYOND_ASCII.findall(as_utf8))
    if 2 * sum("\udc80" <= each <= "\udcff" for each in foreign) <= len(foreign) * 0.8:
        return "utf-8"  # perhaps damaged, which decoding will report with its line
    for name, plausible in (("gb18030", _is_chinese), ("cp1252", _is_western)):
        try:
            if plausible(codecs.getincrementaldecoder(name)().decode(sample, whole)):
                return name
        except UnicodeError:
            continue
    return None


def _is_chinese(text: str) -> bool:
    """Other encodings also decode as GBK, but into rare characters, or into lone ones in the middle of words."""
    runs = _BEYOND_ASCII.findall(re.sub(r"(?<=[A-Za-z])[^\x00-\x7f](?=[A-Za-z])", "\ufffd", text))
    codes = [each.encode("gb2312", "ignore") for run in runs for each in run if each <= "\uffff"]
    common = [code[0] for code in codes if code and (code[0] <= 0xA3 or 0xB0 <= code[0] <= 0xD7)]
    could_be_korean = len(common) >= 8 and max(common) <= 0xC8
    return len(common) >= 0.8 * len(codes) and not could_be_korean


def _is_western(text: str) -> bool:
    runs = _BEYOND_ASCII.findall(text)
    plausible = all(_WESTERN.issuperset(run) and sum(map(str.isalpha, run)) <= 3 for run in runs)
    return plausible and not re.search("[£¥±][a-z]|[a-z][£¥±¿][a-z]", text)  # Polish letters come out as these
