"""The stored form of a chunk: a head of fixed size, and its hashed terms."""

import zlib
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from tiered_memory.types import Role, Status

HEAD = np.dtype(
    [
        ("at", "<i8"),
        ("valid_to", "<i8"),
        ("expires_at", "<i8"),
        ("number", "<u4"),
        ("item", "<u4"),
        ("session", "<u4"),
        ("speaker", "<u4"),
        ("kind", "<u4"),
        ("term_count", "<u4"),
        ("weight", "<f4"),
        ("length", "<u2"),  # the same, up to what fits
        ("traits", "<u2"),
        ("role", "u1"),
        ("status", "u1"),
        ("days_away", "i1"),  # from `at` to the day that the text tells of
        ("echo", "u1"),  # a note whose message is there to be found
        ("second_name", "<u4"),  # of the speaker
    ]
)
TERM = np.dtype("<u4")
NEVER = 2**62
MESSAGE = "message"
ROLES: dict[str | None, int] = {role: code for code, role in enumerate((None, *get_args(Role)))}
"""A memory has the role None."""
STATUSES: dict[str, int] = {status: code for code, status in enumerate(get_args(Status))}

Heads = NDArray[np.void]


def label_hash(label: str) -> int:
    """For kinds and session ids. It is never 0, which stands for none."""
    return zlib.crc32(label.encode()) or 1


def quantised(vectors: NDArray[np.floating[Any]]) -> NDArray[np.int8]:
    """Each row stretched to fill a signed byte. Only its direction matters."""
    peaks = np.abs(vectors).max(axis=-1, keepdims=True)
    codes: NDArray[np.int8] = np.rint(vectors * (127 / np.where(peaks > 0, peaks, 1))).astype(np.int8)
    return codes


def scales_of(codes: NDArray[np.int8]) -> NDArray[np.float32]:
    """What makes each row a unit vector; 0 for a row of zeros."""
    wide = codes.astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
    scales = np.zeros(len(codes), np.float32)
    np.divide(1, lengths, out=scales, where=lengths > 0)
    return scales
