"""OpenTelemetry spans, for applications that use it. They hold counts, and no text or ids."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tiered_memory.concurrency import tally


@contextmanager
def span(name: str) -> Iterator[None]:
    # An application that set up tracing has imported the API; nobody else should pay for the import.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer"):
        yield
        return
    tracer = trace.get_tracer("tiered_memory")
    # A foreign error's message may quote a user's words, so only its type is recorded.
    started = tracer.start_as_current_span(
        f"tiered_memory.{name}", record_exception=False, set_status_on_exception=False
    )
    with started as current, tally.counting() as counts:
        try:
            yield
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            current.set_attributes({f"tiered_memory.{what}": count for what, count in counts.items()})
