"""The keywords of a text. They are stored, hashed, so a change here is a change of format."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache

import Stemmer

from tiered_memory.language.chinese import simplified
from tiered_memory.language.lexicon import BASE_FORMS, STOP_CHARACTERS, STOP_WORDS
from tiered_memory.text.scripts import CJK

_UNSPACED = CJK + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # with Thai, Lao, Burmese and Khmer
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])"  # Indic vowel signs are not \w
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}++(?:[-_./:@]{_LETTER}++)*+)")
_ASCII_TOKEN = re.compile(r"()([a-z0-9]++(?:[-_./:@][a-z0-9]++)*+)")  # finds the same, much sooner
_JOINT = re.compile(r"[-_./:@]")
_NEGATION = re.compile(r"\b(?:won|don)['’]t\b")  # or "won't" would be a form of "win"
_ACCENTS = re.compile("[\u0300-\u036f]")
_CODE = re.compile(r"[\d_@]")
_LONGEST_CACHED = 40
_stemmers = threading.local()  # a stemmer may not be shared between threads


def terms(text: str) -> list[str]:
    """Stems of words, identifiers whole and in parts, and the characters and pairs of scripts without spaces."""
    plain = fold(text)
    if "'t" in plain or "’t" in plain:
        plain = _NEGATION.sub("not", plain)
    found: list[str] = []
    for run, token in (_ASCII_TOKEN if plain.isascii() else _TOKEN).findall(plain):
        if run:
            found += [char for char in run if char not in STOP_CHARACTERS]
            found += [run[i : i + 2] for i in range(len(run) - 1)]
        elif not token.isalnum():
            parts = _JOINT.split(token)
            found += [_stem(part) for part in parts if part not in STOP_WORDS]
            found += [token] if len(parts) > 1 and _CODE.search(token) else []
        elif token not in STOP_WORDS:
            found.append(_stemmed(token) if len(token) <= _LONGEST_CACHED else _stem(token))
    return found


def fold(text: str) -> str:
    """Without the differences that a reader overlooks: case, width, accents and traditional characters."""
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return simplified(unicodedata.normalize("NFC", plain))


def term_hash(term: str) -> int:
    """31 bits: the top one marks metadata in the index."""
    return zlib.crc32(term.encode()) & 0x7FFFFFFF


def _stem(word: str) -> str:
    return _stemmed(word) if len(word) <= _LONGEST_CACHED else _stemmed.__wrapped__(word)


@lru_cache(maxsize=20_000)
def _stemmed(word: str) -> str:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    stem: str = _stemmers.english.stemWord(BASE_FORMS.get(word, word))
    return stem


def for_patterns(text: str) -> str:
    """Folded, and with the one apostrophe that patterns are written with."""
    return fold(text).replace("’", "'")
