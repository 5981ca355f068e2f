"""Files from the Hugging Face hub, at a pinned revision: stored vectors must stay comparable with new ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tiered_memory.models.lazy import Announce
from tiered_memory.models.native import native_code

ACCESS = "Allow access to Hugging Face once, or set HF_ENDPOINT to a mirror's address before the program starts"


class Snapshot(NamedTuple):
    repository: str
    revision: str

    def files(self, names: Sequence[str], announce: Announce, *, size: str) -> list[Path]:
        """From the hub's cache. The network is used only for a missing file, and only after saying so."""
        with native_code():
            from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = [try_to_load_from_cache(self.repository, name, revision=self.revision) for name in names]
        paths = [Path(found) for found in cached if isinstance(found, str)]
        if len(paths) == len(names):
            return paths
        announce(
            f"Downloading the embedding model {self.repository} ({size}, once). Until it is here, recall uses keywords."
        )
        return [Path(hf_hub_download(self.repository, name, revision=self.revision)) for name in names]
