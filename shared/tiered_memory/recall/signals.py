"""What speaks for each candidate, as numbers from about 0 to 1. `weights` says what each is worth."""

import numpy as np

from tiered_memory.archive.heads import ROLES
from tiered_memory.language import traits
from tiered_memory.language.cues import Cue
from tiered_memory.recall.layout import Values
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import DAY, Candidates, Mask, said_by, share_of_best

Signals = dict[str, Values]

_TOLD_WITHIN_DAYS = 7
_HALF_LIFE_DAYS = 180
_FEW_WORDS, _MANY_WORDS = 4, 30
_COMMON = 30  # texts that have a word
_WORST_MEANING = -0.3


def signals_of(found: Candidates, query: Query, *, now: int) -> Signals:
    meaning = _centred_meaning(found)
    match = share_of_best(np.maximum(0.6 * meaning + 0.4 * found.keywords, 0))
    # The more of the query one text holds word for word, the less there is for meaning to add.
    certainty = float(found.coverage.max(initial=0))
    is_memory = found.heads["role"] == ROLES[None]
    lost_weight = 1 - np.clip(found.heads["weight"].astype(np.float64), 0, 1)
    return {
        "meaning": found.meaning,
        "meaning_for_missing_words": found.meaning * (1 - certainty),
        "contrast": (meaning - found.meaning) * (1 - certainty / 2),
        "keywords": found.keywords,
        "whole_query": found.coverage**4,
        "identifier": share_of_best(found.identifier) * min(1.0, 3 * float(found.identifier.max(initial=0))),
        "second_step": _second_step(found, query, match),
        **_conversation(found, match),
        **_speaker(found, query, match),
        **_wording(found, query),
        **_time(found, query, now),
        "is_memory": is_memory * match,
        "faded": is_memory * lost_weight * match,
        "corrected": ~is_memory * lost_weight * match,
    }


def _has(found: Candidates, trait: int) -> Mask:
    present: Mask = (found.heads["traits"] & trait) > 0
    return present


def _centred_meaning(found: Candidates) -> Values:
    """The cosine around the user's mean, where a text that is close to everything is close to nothing."""
    if found.vector is None or (centre := found.layout.centre) is None:
        return found.meaning
    scales = found.index.scales[found.rows]
    common, size = found.unit_vectors @ centre, float(centre @ centre)
    centred = (found.cosine - common - found.vector @ centre + size) / np.sqrt(np.maximum(1 - 2 * common + size, 1e-3))
    if (centred := centred * (scales > 0)).max() <= 1e-3:
        return found.meaning
    return np.where(scales > 0, np.maximum(share_of_best(centred), _WORST_MEANING), found.meaning)


def _second_step(found: Candidates, query: Query, match: Values) -> Values:
    """Shares a rare word with the best match, and has what that lacks of the query.

    "Where does my cousin who plays cello live?" finds "My cousin Ines plays cello", and so "Ines lives in Graz".
    """
    if query.speakers:  # it names whom it asks about, so there is nobody to look up first
        return np.zeros(len(match))
    best = int(match.argmax())
    lacking = found.term_shares * ~found.has_term[best] * found.has_term.any(axis=0)
    links = sorted(found.words(int(found.rows[best])).difference(query.terms))
    if not lacking.any() or not links:
        return np.zeros(len(match))
    rows, columns, _ = found.index.postings(links)
    frequency = np.bincount(columns, minlength=len(links))
    rarity = np.maximum(1 - np.log(np.maximum(frequency, 2) / 2) / np.log(_COMMON / 2), 0)
    link = np.zeros(len(found.index))
    np.maximum.at(link, rows, rarity[columns])
    return np.asarray(link[found.rows] * (found.has_term @ lacking) / lacking.sum())


def _conversation(found: Candidates, match: Values) -> Signals:
    layout, turns = found.layout, found.turns
    # Slots number the candidates' turns; the last slot stands for any other turn, and stays empty.
    slot_of = np.full(len(layout.conversation), len(turns))
    slot_of[turns] = np.arange(len(turns))
    own = slot_of[turns]
    two_before, before, after, two_after = (slot_of[layout.beside(turns, step)] for step in (-2, -1, 1, 2))
    best, asked = np.zeros((2, len(turns) + 1))
    np.maximum.at(best, own, match)
    np.maximum.at(asked, own, match * _has(found, traits.HAS_QUESTION))
    words = np.zeros((len(turns) + 1, found.has_term.shape[1]), bool)
    rows, columns = np.nonzero(found.has_term)
    words[own[rows], columns] = True
    near = found.has_term | words[before]
    wider = near | words[own] | words[two_before] | words[after]
    nearby = (0.3 * near + 0.2 * wider + 0.5 * (wider | words[two_after])) @ found.term_shares
    conversations = layout.conversation[turns]
    best_of_conversation = np.zeros(conversations.max() + 1)
    np.maximum.at(best_of_conversation, conversations, match)
    voice = np.append(found.heads["speaker"].astype(np.int64) << 8 | found.heads["role"], -1)
    return {
        "words_nearby": nearby,
        "best_of_conversation": best_of_conversation[conversations],
        "answers_a_match": asked[before] * (voice[before] != voice[own]),
        "follows_a_match": np.maximum(best[before] - match, 0),
        "near_a_match": np.maximum(best[two_before], best[after]),
        "opens_message": (layout.first_row[turns] == found.rows) * 1.0,
        "opens_conversation": (layout.beside(turns, -1) == 0) * 1.0,
    }


def _speaker(found: Candidates, query: Query, match: Values) -> Signals:
    role = found.heads["role"]
    users_own = (role == ROLES["user"]) | (role == ROLES[None])
    return {
        # Scaled by the match, or "ok, do that" would beat the answer that it follows.
        "users_own": users_own * np.sqrt(match) * (Cue.ASSISTANT not in query.cues),
        "named_speaker": said_by(found.heads, query.speakers) * 1.0,
        "assistant_asked_for": (role == ROLES["assistant"]) * float(Cue.ASSISTANT in query.cues),
    }


def _wording(found: Candidates, query: Query) -> Signals:
    length, is_message = found.heads["length"], found.heads["role"] != ROLES[None]
    return {
        "tells": 1.0 - (_has(found, traits.ENDS_IN_QUESTION) & (length < _MANY_WORDS)),
        "has_substance": ((length >= _FEW_WORDS) | ~is_message) * 1.0,
        "about_self": (_has(found, traits.ABOUT_SELF) | ~is_message) * 1.0,
        "has_name": _has(found, traits.NAME) * 1.0,
        "taste_for_advice": _has(found, traits.TASTE) * float(Cue.ADVICE in query.cues),
        "time_for_when": _has(found, traits.TIME) * float(Cue.WHEN in query.cues),
        "number_for_amount": _has(found, traits.NUMBER) * float(Cue.AMOUNT in query.cues),
    }


def _time(found: Candidates, query: Query, now: int) -> Signals:
    at, soon_after = found.heads["at"], np.zeros(len(found.rows))
    for _, end in query.periods:  # people tell of a day in the days that follow it
        soon_after = np.maximum(soon_after, (at >= end) * np.exp(-np.maximum(at - end, 0) / DAY / _TOLD_WITHIN_DAYS))
    return {
        "in_period": found.in_period,
        "soon_after_period": soon_after * _has(found, traits.TIME),
        "recent": 0.5 ** (np.maximum(now - at, 0) / DAY / _HALF_LIFE_DAYS),
    }
