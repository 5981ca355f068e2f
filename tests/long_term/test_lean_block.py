"""What a block says about the user: the essentials always, and the rest when it bears on the question."""

from itertools import product

import pytest

from tiered_memory import Policy

UNRELATED = "What is the capital of Mongolia?"


def block(chat, question):
    return chat.user.session("later").context(question).text


def test_essentials_are_always_sent_and_tastes_when_they_bear(chat):
    chat.say("My name is Ana. I'm allergic to peanuts. I love jazz. From now on always answer in French.")
    chat.user.remember("The spare key is with Bo", pinned=True)

    unrelated = block(chat, UNRELATED)

    assert all(word in unrelated for word in ("Ana", "peanuts", "French", "spare key"))
    assert "jazz" not in unrelated
    assert "Likes jazz" in block(chat, "Name three jazz albums")
    assert "Likes jazz" in block(chat, "Recommend a concert for Friday")
    assert "likes:jazz" in chat.user.facts()


def test_an_unrelated_question_after_a_long_chat_takes_400_tokens_at_most(open_store, clock):
    memory = open_store(":memory:", embedder=None, policy=Policy(note_filter=lambda text: {"order": "file" in text}))
    ana = memory.user("ana")
    things = [f"{colour} {thing}" for colour, thing in product(("red", "green", "black"), ("tea", "wine", "olives"))]
    said = [f"I love {thing}" for thing in things] + [f"file {n} belongs in drawer {n}" for n in range(100, 160)]
    ana.session("long").add([{"role": "user", "content": text} for text in ["I'm allergic to peanuts", *said]])
    memory.flush()

    context = ana.session("new").context(UNRELATED)

    assert len(ana.memories(kind="note", limit=None)) == 60
    assert context.tokens <= 400 and "peanuts" in context.text
    assert "drawer 131" in ana.session("new").context("put away 131").text


@pytest.mark.parametrize(
    ("text", "key", "line"),
    [
        ("Allergic to peanuts", "allergy:peanuts", "Allergic to peanuts"),
        ("Lives in Porto", "city", "Lives in Porto"),
        ("New York", "city", "city: New York"),
        ("Is on the gold plan", "plan", "Is on the gold plan"),
        ("Gold", "billing:plan", "billing:plan: Gold"),
    ],
)
def test_a_line_has_its_key_only_where_the_text_needs_it(sqlite_memory, text, key, line):
    ana = sqlite_memory.user("ana")
    ana.remember(text, key=key)

    context = ana.session("s").context(UNRELATED)

    assert f"] {line}\n" in context.text
    assert list(context.facts) == [key]


@pytest.mark.parametrize("text", ["Is allergic to kiwi", "Has severe asthma", "Cannot eat shellfish", "对海鲜过敏"])
def test_a_limit_that_is_remembered_with_no_key_is_in_the_profile_for_good(chat, clock, text):
    chat.user.remember(text)
    chat.user.remember("The meeting room is on the third floor")
    clock.advance(days=400)
    chat.memory.maintain()

    told = block(chat, UNRELATED)

    assert text in told and "meeting room" not in told


def test_a_dependants_allergy_is_never_crowded_out(open_chat):
    allergy = "朵朵对芒果过敏，千万别给她推荐带芒果的"
    chat = open_chat(policy=Policy(note_filter=lambda text: {"limit": 0.6} if text == allergy else {"limit": 1.0}))
    said = [allergy, *(f"{n}号柜最多放{n + 300}件" for n in range(60))]
    chat.user.session("s").add([{"role": "user", "content": text} for text in said])
    chat.memory.flush()

    assert all(allergy in block(chat, question) for question in ("今晚全家吃什么好？", UNRELATED))


@pytest.mark.parametrize("asked", ["thanks!", "Explain how a transistor works", "解释一下潮汐"])
def test_small_talk_and_a_request_for_knowledge_are_no_tasks(open_chat, asked):
    chat = open_chat(embedder=None, policy=Policy(note_filter=lambda text: {"fact": 1.0}))
    chat.say("the cleaner comes on Fridays")

    assert "cleaner" in block(chat, "Sort out the weekend")
    assert "cleaner" not in block(chat, asked)


@pytest.mark.parametrize("said", ["my son Theo can't have nuts", "my wife Jo is coeliac"])
def test_a_limit_is_not_lost_because_a_rule_learned_the_name_beside_it(chat, said):
    chat.say(said)

    assert said in block(chat, UNRELATED)
