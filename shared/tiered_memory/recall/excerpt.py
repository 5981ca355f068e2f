"""The part of a long text that answers a query."""

from collections.abc import Mapping, Sequence

from tiered_memory.language.terms import term_hash, terms
from tiered_memory.language.traits import traits
from tiered_memory.text.sentences import sentences
from tiered_memory.text.tokens import Counter, cut_end, one_line

_GAP = "…"
_SHORTEST_TO_HALVE = 80  # characters
_FOR_THE_KIND_OF_ANSWER = 0.25
_FOR_A_KNOWN_WORD = 0.3
_FOLLOWS, _PRECEDES = 0.5, 0.25


def excerpt(parts: Sequence[str], shares: Mapping[int, float], wanted_traits: int, room: int, count: Counter) -> str:
    """The sentences that add most to answering, in their order, with gaps marked.

    `parts` are chunks of one text, `shares` what each of the query's terms counts for, and `wanted_traits` the kind of
    answer that it asks for, such as a number.
    """
    whole = f" {_GAP} ".join(map(one_line, parts))
    if count(whole) <= room:
        return whole
    pieces: list[str] = []
    for part in parts:
        pieces += [piece for sentence in sentences(part) for piece in _pieces(sentence, room // 2, count)]
        pieces.append("")  # never chosen, so it shows as a gap
    pieces.pop()
    chosen = _choose(pieces, shares, wanted_traits, room, count)
    shown = [piece if place in chosen else _GAP for place, piece in enumerate(pieces)]
    without_runs = [piece for place, piece in enumerate(shown) if piece != _GAP or shown[place - 1 : place] != [_GAP]]
    return cut_end(" ".join(without_runs), room, count)


def _choose(pieces: list[str], shares: Mapping[int, float], wanted_traits: int, room: int, count: Counter) -> set[int]:
    """Greedily. A word that is shown already counts for less, and an answer often follows the words that match."""
    words = [shares.keys() & map(term_hash, terms(piece)) for piece in pieces]
    fitting = [bool(wanted_traits and traits(piece) & wanted_traits) for piece in pieces]
    costs = [count(piece) + 1 for piece in pieces]
    worth = dict(shares)
    nearness = [0.0] * (len(pieces) + 1)

    def gain(place: int) -> float:
        own = sum(worth[word] for word in words[place]) + nearness[place]
        return own + fitting[place] * _FOR_THE_KIND_OF_ANSWER * (own + _FOR_THE_KIND_OF_ANSWER)

    chosen: set[int] = set()
    left = [place for place, piece in enumerate(pieces) if piece]
    room -= 2 * count(_GAP)
    while left:
        best = max(left, key=gain)
        lent = gain(best) + 1e-6
        chosen.add(best)
        room -= costs[best]
        worth.update({word: worth[word] * _FOR_A_KNOWN_WORD for word in words[best]})
        nearness[best + 1] += _FOLLOWS * lent
        nearness[best - 1] += _PRECEDES * lent
        left = [place for place in left if place != best and costs[place] <= room]
    return chosen


def _pieces(sentence: str, room: int, count: Counter) -> list[str]:
    if len(sentence) < _SHORTEST_TO_HALVE or count(sentence) <= room:
        return [sentence]
    half = len(sentence) // 2
    middle = sentence.rfind(" ", half // 2, half) + 1 or half
    return _pieces(sentence[:middle].rstrip(), room, count) + _pieces(sentence[middle:], room, count)
