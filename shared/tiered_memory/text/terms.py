"""The keywords of a text. They are stored, hashed, so a change here is a change of format."""

import re
import threading
import unicodedata
import zlib

import Stemmer

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f"
_TOKEN = re.compile(rf"([{CJK}]+)|([^\W_{CJK}]+)")
_STOP_WORDS = frozenset(
    """a about am an and any are as at be been but by can could d did do does for from had has have he her him his how
    i if in is it its ll m me my of on or our re s she should so t that the their them then there these they this to
    us ve was we were what when where which who why will with would you your""".split()  # noqa: SIM905
)
_stemmers = threading.local()  # a stemmer may not be shared between threads


def terms(text: str) -> list[str]:
    """Stems of words, and single characters and pairs of CJK text, which has no spaces."""
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    found: list[str] = []
    for run, word in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if run:
            found += [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
        elif word not in _STOP_WORDS:
            found.append(_stemmers.english.stemWord(word))
    return found


def term_hash(term: str) -> int:
    """31 bits: the top one marks metadata in the index."""
    return zlib.crc32(term.encode()) & 0x7FFFFFFF
