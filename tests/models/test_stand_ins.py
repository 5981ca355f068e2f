import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.processes import run_python
from tiered_memory.testing import HashEmbedder, ManualClock, ScriptedLLM


def test_the_scripted_llm_follows_its_script_and_repeats_the_end():
    llm = ScriptedLLM("one", TimeoutError(), str.upper)

    assert llm("a") == "one"
    with pytest.raises(TimeoutError):
        llm("b")
    assert [llm("c"), llm("d")] == ["C", "D"]
    assert llm.prompts == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    "texts", [("Peanut allergy", "my peanut snack", "tax return"), ("花生", "我对花生过敏", "明天下雨")]
)
def test_shared_words_make_hashed_texts_close(texts):
    query, near, far = HashEmbedder().embed(texts)

    assert query @ near > 0.3 > abs(query @ far)


def test_hashed_vectors_are_the_same_in_another_process():
    code = "from tiered_memory.testing import *; print(HashEmbedder(8).embed(['two words']).tolist())"

    output = run_python(code, env=os.environ | {"PYTHONHASHSEED": "7"})

    assert output.strip() == str(HashEmbedder(8).embed(["two words"]).tolist())


def test_the_manual_clock_moves_only_when_told():
    clock = ManualClock("2024-03-10")
    assert clock() == clock() == datetime(2024, 3, 10, tzinfo=UTC)

    clock.advance(timedelta(days=2))
    clock.advance(hours=-1)

    assert clock() == datetime(2024, 3, 11, 23, tzinfo=UTC)
