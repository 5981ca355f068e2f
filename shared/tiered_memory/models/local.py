"""The default embedder: MiniLM as int8 ONNX, from the Hugging Face cache or from a folder."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiered_memory.models.backend import Backend
from tiered_memory.models.failures import Failure
from tiered_memory.models.hub import ACCESS, Snapshot
from tiered_memory.models.lazy import Announce, Loader
from tiered_memory.models.native import install_hooks, native_code

MODEL = Snapshot("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
NAME = f"local:{MODEL.repository}"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256
_FIX = (
    f"{ACCESS}; or put {_TOKENIZER} and {_WEIGHTS[0]} of {MODEL.repository} in a folder "
    "and set the embedder to 'local:FOLDER'."
)


def local_backend(folder: str | None = None) -> Backend:
    path = None if folder is None else Path(os.path.normpath(Path(folder).expanduser().absolute()))
    name = f"local:{path}" if path else NAME

    def load(announce: Announce) -> _Model:
        files = MODEL.files((_TOKENIZER, _WEIGHTS[0]), announce, size="23 MB") if path is None else _from_folder(path)
        with native_code():
            return _Model(*files)

    install_hooks()
    loader = Loader(name, load, fix=_FIX)
    return Backend(name=name, embed=lambda texts: map(loader.get().embed, texts), loader=loader, never_hangs=True)


def _from_folder(folder: Path) -> list[Path]:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / _TOKENIZER).is_file():
        raise Failure(f"the folder lacks {_TOKENIZER} or {_WEIGHTS[0]}")
    return [folder / _TOKENIZER, weights]


class Encoder:
    """An ONNX graph from a text's tokens to its vector."""

    def __init__(self, weights: Path) -> None:
        self._session = _open_session(weights)
        self._inputs = {node.name for node in self._session.get_inputs()}

    def pooled(self, token_ids: Sequence[int]) -> NDArray[np.float32]:
        # One text a run: int8 scales are set from the whole input, so in a batch a vector depends on its neighbours.
        ids = np.array([token_ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        with native_code():
            tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        pooled: NDArray[np.float32] = tokens.mean(axis=0) if tokens.ndim == 2 else tokens
        return pooled


class _Model:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        self._tokenizer = _read_tokenizer(tokenizer)
        self._encoder = Encoder(weights)

    def embed(self, text: str) -> NDArray[np.float32]:
        with native_code():
            ids = self._tokenizer.encode(text).ids
        return self._encoder.pooled(ids)


def _read_tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    # The file pads and cuts to 128 tokens. It is changed as JSON because tokenizers 0.x and 1.x have different setters.
    settings = json.loads(path.read_text(encoding="utf-8"))
    settings["padding"] = None
    settings["truncation"] = {"direction": "Right", "max_length": _MAX_TOKENS, "strategy": "LongestFirst", "stride": 0}
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _open_session(path: Path) -> Any:
    # ONNX Runtime reports to its maker unless this is set before it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # A run stays on its caller's thread: background work takes one core at most, and a fork loses no thread pool.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
