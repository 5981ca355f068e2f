"""What is forgotten stays gone and what is written stays written, whatever the order of calls.

The seed fixes the calls, but not when the workers run between them. For a long run:

    TIERED_MEMORY_TEST_SEEDS=0:40 TIERED_MEMORY_TEST_STEPS=100 pytest tests/sequences
"""

import os

from tests.sequences.walk import Walk
from tests.sequences.world import two_processes

SEEDS = range(*map(int, os.environ.get("TIERED_MEMORY_TEST_SEEDS", "0:1").split(":")))
STEPS = int(os.environ.get("TIERED_MEMORY_TEST_STEPS", "50"))


def test_any_sequence_of_calls_keeps_the_promises(store_args, tmp_path):
    with two_processes(store_args) as world:
        for seed in SEEDS:
            walk = Walk(world, seed, tmp_path)
            walk.run(STEPS)
            walk.erase()
