"""The multilingual embedder: an int8 graph that is built once from the model's own weights, and kept."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tiered_memory.errors import require
from tiered_memory.models.backend import Backend
from tiered_memory.models.hub import ACCESS, Snapshot
from tiered_memory.models.lazy import Announce, Loader
from tiered_memory.models.local import Encoder
from tiered_memory.models.native import install_hooks, native_code

MODEL = Snapshot(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
NAME = f"local:{MODEL.repository}"
_MAX_TOKENS = 128
_GRAPH = "model.onnx"
_PIECES = "sentencepiece.bpe.model"  # it gives the tokens of tokenizer.json in a fifth of the memory
_START, _END, _UNKNOWN = 0, 2, 3
_FIX = f"{ACCESS}. The model needs 600 MB of disk under HF_HOME."


def multilingual_backend() -> Backend:
    require("onnx", "safetensors", "sentencepiece", feature="The multilingual embedder", extra="multilingual")

    def load(announce: Announce) -> _Model:
        folder = _built(announce)
        with native_code():
            return _Model(folder)

    install_hooks()
    loader = Loader(NAME, load, fix=_FIX)
    return Backend(
        name=NAME,
        embed=lambda texts: map(loader.get().embed, texts),
        max_tokens=_MAX_TOKENS,
        loader=loader,
        never_hangs=True,
    )


def _built(announce: Announce) -> Path:
    """The folder appears whole or not at all, also when several processes build it at once."""
    with native_code():
        from huggingface_hub import cached_assets_path

    folder = cached_assets_path("tiered-memory", "multilingual", MODEL.revision) / "int8"
    if folder.is_dir():
        return folder
    config, pieces, weights = MODEL.files(("config.json", _PIECES, "model.safetensors"), announce, size="476 MB")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        shutil.copyfile(pieces, draft / _PIECES)
        with native_code():
            from tiered_memory.models import bert_graph

            bert_graph.write(weights, json.loads(config.read_bytes()), draft / _GRAPH)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
    return folder


class _Model:
    def __init__(self, folder: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(model_proto=(folder / _PIECES).read_bytes())
        self._encoder = Encoder(folder / _GRAPH)

    def embed(self, text: str) -> NDArray[np.float32]:
        """A longer text than the model reads, such as a chunk that was cut for another model, is read in parts."""
        with native_code():
            # The model numbers its tokens one higher than its piece file does, where 0 is the unknown one.
            ids = [piece + 1 if piece else _UNKNOWN for piece in self._pieces.encode(text)]
        parts = np.array_split(ids, max(1, -(-len(ids) // (_MAX_TOKENS - 2))))
        vector: NDArray[np.float32] = np.mean([self._encoder.pooled([_START, *part, _END]) for part in parts], axis=0)
        return vector
