"""Where an agent, a chain or a node stands among the runs around it. That decides who speaks, and who stores."""

from typing import NamedTuple

from langchain_tiered_memory.runs import Run
from tiered_memory.runtime import nesting


class Place(NamedTuple):
    in_tool: bool = False
    """Then its input is a task that a model wrote."""
    graph: Run | None = None
    """The outermost graph around it. That graph's input is what the user said, and its output what the user saw."""
    kept: bool = False
    """An agent or a chain around it has memory too, and stores the conversation."""

    @property
    def outermost(self) -> bool:
        return not self.in_tool and self.graph is None and not self.kept


def place_within(run: Run | None) -> Place:
    """The place of whatever `run` calls."""
    around = list(run.lineage()) if run else []
    return Place(
        in_tool=any(each.is_tool for each in around) or bool(nesting.tool_calls()),
        graph=next((each for each in reversed(around) if each.nodes), None),
        kept=any(each.keeps_transcript for each in around),
    )
