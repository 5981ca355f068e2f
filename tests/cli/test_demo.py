import re

import pytest


def section(output, start, end):
    return " ".join(output[output.index(start) : output.index(end)].replace("│", " ").split())


@pytest.mark.parametrize(
    ("embedder", "search"),
    [("local", "by meaning and keywords"), ("none", "by keywords"), ("local:no-such-folder", "by keywords")],
)
def test_the_demo_hands_the_model_what_the_question_needs_in_fewer_tokens(run, embedder, search):
    result = run("--embedder", embedder, "demo")

    assert result.code == 0
    assert search in result.out or "could not be loaded" in result.err
    assert "Porto (superseded" in section(result.out, "Long-term", "Archive")
    sent = section(result.out, "What reaches the model", "Tokens")
    assert all(needed in sent for needed in ("peanuts", "vegetarian", "Graz", "A-99812", "Nothing with chocolate"))
    assert "Nothing with chocolate" in section(result.out, "Long-term: notes", "Archive")
    whole, context = (int(n.replace(",", "")) for n in re.findall(r"([\d,]+) █", result.out))
    assert context < 0.4 * whole


def test_the_demo_ignores_the_user_s_store_and_llm_and_leaves_nothing(run, monkeypatch, tmp_path, openai_server):
    monkeypatch.setenv("TIERED_MEMORY_URL", "real.db")
    monkeypatch.setenv("TIERED_MEMORY_LLM", "openai:costly")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    assert run("demo").code == 0
    assert list(tmp_path.iterdir()) == openai_server.requests == []
