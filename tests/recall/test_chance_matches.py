"""In a long archive, something resembles any question. Such cards are few and brief."""

import pytest

from tiered_memory import Policy, TieredMemory

PADDING = "The committee went through the remaining items of the agenda one after another. " * 6


@pytest.fixture(scope="module")
def user():
    with TieredMemory(":memory:", embedder=None, worker=False, policy=Policy(learn=False)) as memory:
        user = memory.user("ana")
        texts = [f"Entry {number} of the ledger is balanced." for number in range(300)]
        texts += [f"Fund {number} raised more capital in round {number}. {PADDING}" for number in range(8)]
        for number, text in enumerate(texts):
            user.session(f"day {number // 4}").add({"role": "user", "content": text})
        memory.flush()
        yield user


def test_an_unrelated_question_that_shares_a_word_is_sent_little(user):
    context = user.session("new").context("What is the capital of Mongolia?")
    assert 1 <= len(context.hits) <= 3
    assert context.tokens <= 400


@pytest.mark.parametrize("question", ["What did I say about capital?", "Which fund raised more capital?"])
def test_a_question_that_is_tied_to_the_archive_keeps_its_cards(user, question):
    assert len(user.session("new").context(question).hits) >= 8
