"""Embedders and cross-encoders of the sentence-transformers library."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tiered_memory.errors import require
from tiered_memory.models.backend import Backend
from tiered_memory.models.hub import ACCESS
from tiered_memory.models.known import name_suffix, needs_of
from tiered_memory.models.lazy import Announce, Loader
from tiered_memory.models.native import install_hooks, native_code

_FIX = f"Check the model's name. {ACCESS}; or name a folder that holds the model."
_BATCH_SIZE = 16


def embedding_backend(model: str) -> Backend:
    loader = _loader("SentenceTransformer", model)
    needs = needs_of(model)

    def encode(method: str, prefix: str, texts: list[str]) -> Any:
        encoder = loader.get()
        with native_code():
            if prefix:  # such models do not list theirs
                return encoder.encode(texts, prompt=prefix, show_progress_bar=False)
            # Since version 5, these methods add the prefixes that a model lists.
            return getattr(encoder, method, encoder.encode)(texts, show_progress_bar=False)

    return Backend(
        name=f"sentence-transformers:{model}{name_suffix(needs.document_prefix)}",
        embed=lambda texts: encode("encode_document", needs.document_prefix, texts),
        embed_query=lambda text: encode("encode_query", needs.query_prefix, [text])[0],
        max_tokens=needs.max_tokens,
        batch_size=_BATCH_SIZE,
        loader=loader,
    )


def cross_encoder(model: str) -> tuple[Callable[[str, list[str]], Any], Loader[Any]]:
    loader = _loader("CrossEncoder", model)

    def score(query: str, texts: list[str]) -> Any:
        encoder = loader.get()
        with native_code():
            return encoder.predict([(query, text) for text in texts], batch_size=_BATCH_SIZE, show_progress_bar=False)

    return score, loader


def _loader(class_name: str, model: str) -> Loader[Any]:
    require("sentence_transformers", feature="A 'sentence-transformers:' model", extra="sentence-transformers")
    install_hooks()

    def load(announce: Announce) -> Any:
        on_disk = _is_on_disk(model)
        if not on_disk:
            announce(f"Downloading the model {model} (once). Until it is here, recall goes on without it.")
        with native_code():
            import sentence_transformers
        make = getattr(sentence_transformers, class_name)
        if on_disk:
            try:
                with native_code():
                    return make(model, local_files_only=True)
            except OSError:
                announce(f"Downloading the missing files of the model {model}.")
        return make(model)

    return Loader(f"sentence-transformers:{model}", load, fix=_FIX)


def _is_on_disk(model: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    names = [model] if "/" in model else [model, f"sentence-transformers/{model}", f"cross-encoder/{model}"]
    return Path(model).is_dir() or any(isinstance(try_to_load_from_cache(name, "config.json"), str) for name in names)
