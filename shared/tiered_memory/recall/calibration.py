"""What a cosine is worth with the embedder in use.

Unrelated texts score about 0 with one model and 0.7 with another, so no fixed threshold can serve both. An embedder
that is not listed here is measured once a process, on a few sentences that have nothing to do with each other.
"""

import logging
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from tiered_memory.concurrency.deadline import Overdue, Runner
from tiered_memory.errors import ModelError
from tiered_memory.language import probes
from tiered_memory.models import local, multilingual
from tiered_memory.models.embedder import Embedder, Vectors
from tiered_memory.models.guard import REQUEST_TIMEOUT

log = logging.getLogger("tiered_memory.recall")

_SPREAD_LIMITS = (0.045, 0.08)
_DEGENERATE = 0.95
_COLLAPSED = 0.35


@dataclass(frozen=True)
class Scale:
    """The mean and the spread of cosines between unrelated texts."""

    unrelated: float = 0.0
    spread: float = _SPREAD_LIMITS[0]
    reads_chinese: bool = True

    def cosine(self, spreads: float) -> float:
        return self.unrelated + spreads * self.spread


_MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"
_LISTED = {
    local.NAME: Scale(0.02, 0.07, reads_chinese=False),
    multilingual.NAME: Scale(0.0, 0.095),
    f"sentence-transformers:{_MULTILINGUAL}": Scale(0.0, 0.095),
    f"sentence-transformers:sentence-transformers/{_MULTILINGUAL}": Scale(0.0, 0.095),
}
_measured: WeakKeyDictionary[Embedder, Scale] = WeakKeyDictionary()


def assumed_scale(embedder: Embedder | None) -> Scale:
    """Calls no model. For an embedder that is not listed it errs on the low side, and so lets more through."""
    return _LISTED.get(embedder.name if embedder else "", Scale())


def scale_of(embedder: Embedder) -> Scale:
    if known := _LISTED.get(embedder.name) or _measured.get(embedder):
        return known
    runner = Runner("calibration")
    try:
        scale = _scale_from(runner.run(lambda: embedder.embed(probes.ENGLISH + probes.CHINESE), REQUEST_TIMEOUT))
    except (ModelError, Overdue):
        log.warning("The embedder could not be calibrated, so off-topic questions may get cards.")
        scale = Scale()
    finally:
        runner.close()
    _measured[embedder] = scale
    return scale


def _scale_from(vectors: Vectors) -> Scale:
    english, chinese = (_cosines(part) for part in np.split(vectors, [len(probes.ENGLISH)]))
    unrelated = float(english.mean())
    if unrelated > _DEGENERATE:  # a toy model that knows none of these words
        return Scale()
    room = 1 - unrelated
    # A model that cannot read Chinese sees the same unknown tokens in every sentence.
    collapsed = _COLLAPSED < (float(chinese.mean()) - unrelated) / room < _DEGENERATE
    return Scale(unrelated, room * float(np.clip(english.std() / room, *_SPREAD_LIMITS)), not collapsed)


def _cosines(vectors: Vectors) -> Vectors:
    cosines: Vectors = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    return cosines
