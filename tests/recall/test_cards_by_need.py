"""How many cards a question gets, in which order, and what a long message's card holds."""

import random
import re

import pytest

from tiered_memory import Policy
from tiered_memory.language.terms import term_hash, terms
from tiered_memory.recall.excerpt import excerpt
from tiered_memory.text.tokens import estimate_tokens


@pytest.fixture
def potter(open_store, clock):
    """A user who has told of 30 firings, each in a conversation and on a day of its own."""

    def opened(**fields):
        memory = open_store(":memory:", embedder=None, policy=Policy(learn=False, **fields))
        for number in range(30):
            text = f"The kiln fired batch {number} of glazed bowls. 窑里烧了第{number}批碗。"
            memory.user("ana").session(f"day {number}").add({"role": "user", "content": text})
            clock.advance(days=1)
        assert memory.flush()
        return memory.user("ana").session("now")

    return opened


def test_the_question_decides_how_many_cards_it_gets(potter):
    session = potter()
    for about_the_past in ["Which bowls did I fire in the kiln?", "Sum up my kiln batches", "我之前在窑里烧过哪些碗？"]:
        assert len(session.context(about_the_past).hits) == 20
    for request in ["Write an advert for my glazed bowls", "Should I buy a larger kiln?", "帮我给窑里的碗写个广告"]:
        assert 3 <= len(session.context(request).hits) <= 5
    for unrelated in ["When did Rome fall?", "光速是多少？"]:
        assert session.context(unrelated).hits == ()


def test_a_number_of_cards_that_is_given_holds_for_any_question(potter):
    session = potter(cards=8)
    for question in ["Which bowls did I fire in the kiln?", "Write an advert for my glazed bowls"]:
        assert len(session.context(question).hits) == 8


def test_a_small_budget_keeps_the_best_cards_and_not_the_oldest(potter):
    context = potter().context("When did I fire kiln batch 17?", max_tokens=200)
    assert context.tokens <= 200
    assert "batch 17" in context.hits[0].text
    assert "batch 17" in context.text


def test_cards_stand_in_time_order_under_their_conversations(open_store, say):
    memory = open_store(":memory:", policy=Policy(learn=False))
    say(memory, "The kiln is set to cone 4", "The kiln cracked a vase", session="a")
    ana = say(memory, "The kiln is set to cone 6 from today on", session="b")
    text = ana.session("now").context("What was my kiln set to?").text
    shown = re.findall(r"Conversation \d|cone \d|vase", text)
    assert shown == ["Conversation 1", "cone 4", "vase", "Conversation 2", "cone 6"]


def test_a_long_messages_card_holds_answers_that_stand_far_apart(open_store, say):
    filler = " ".join(f"Step {number} needs no further comment here." for number in range(60))
    text = f"The gateway listens on port 8443. {filler} Its certificate expires in March. {filler}"
    ana = say(open_store(":memory:", policy=Policy(learn=False)), text)
    card = ana.session("now").context("What did I say of the gateway port and the certificate?").text
    assert "8443" in card
    assert "March" in card


def test_an_excerpt_fits_its_room_and_keeps_the_matching_sentence():
    rng = random.Random(7)
    shares = {term_hash(term): 1.0 for term in terms("geranium")}
    for _ in range(100):
        said = [" ".join(rng.choices(["road", "mile", "dust", "路上"], k=rng.randint(1, 60))) + "." for _ in range(12)]
        said.insert(rng.randint(0, 12), "Look under the geranium.")
        room = rng.randint(20, 250)
        shown = excerpt([" ".join(said)], shares, 0, room, estimate_tokens)
        assert "geranium" in shown
        assert estimate_tokens(shown) <= room


def test_a_long_conversation_does_not_crowd_the_cards_out(potter):
    session = potter()
    for number in range(15):
        answer = f"Stanza {number} of the ballad. " + "The tide comes in and the tide goes out. " * 40
        session.add([{"role": "user", "content": f"Write stanza {number}"}, {"role": "assistant", "content": answer}])
    context = session.context("Which bowls did I fire in the kiln?")
    assert sum("kiln" in hit.text for hit in context.hits) == 20
    assert "Stanza 14" in context.messages[-1].text
    assert context.tokens <= 4000


@pytest.mark.parametrize("question", ["Which glazed bowls does Mimi fire in the kiln?", "窑里烧的碗总共卖了多少钱？"])
def test_a_question_in_familiar_words_is_about_the_past_without_saying_so(potter, question):
    assert len(potter().context(question).hits) >= 10
