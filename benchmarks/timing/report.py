"""Printing figures, and ratios beside their targets."""

import time
from collections.abc import Callable, Sequence

import numpy as np

US, RELEASE = "Tiered Memory", "Tiered Memory 0.1.0"


def timed(call: Callable[..., object], *arguments: object) -> float:
    """In milliseconds."""
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def row(name: str, milliseconds: Sequence[float], note: str = "") -> float:
    """Prints p50 and p95, and gives the p50."""
    p50, p95 = np.percentile(milliseconds, [50, 95])
    print(f"  {name:<44} p50 {p50:8.2f} ms   p95 {p95:8.2f} ms   {note}".rstrip(), flush=True)
    return float(p50)


def target(what: str, value: float, *, least: float | None = None, most: float | None = None, unit: str = "×") -> None:
    met = (least is None or value >= least) and (most is None or value <= most)
    bound = f"at least {least:g}" if least is not None else f"at most {most:g}"
    print(f"  => {what}: {value:.3g}{unit} ({bound}{unit}: {'met' if met else 'MISSED'})", flush=True)
