"""Notes: the user's own lasting words, and the later words that travel with them."""

from datetime import timedelta

import pytest

from tiered_memory import InvalidInput, Policy

ALLERGY = "my lad's throat swells up with cashews so they are a total no"
ORDER = "nobody pushes to master on this team, branch and PR always"


def notes(chat):
    return [note.text for note in chat.user.memories(kind="note", status="active")]


def block(chat, question):
    return chat.user.session("later").context(question).text


def keeping(kind, *words):
    """A filter that is sure of the sentences with one of these words."""
    return lambda sentence: {kind: 1.0} if any(word in sentence for word in words) else {}


@pytest.fixture
def local(open_chat):
    return open_chat(embedder=None)


@pytest.mark.parametrize(
    "said",
    [
        ALLERGY,
        ORDER,
        "and use pnpm in this repo",
        "我家老二一碰花生就喘，上回还叫了救护车",
        "别老蹦英文单词 我看不懂 啥时候都一样",
    ],
)
def test_lasting_words_are_sent_with_a_task_that_shares_none_of_them(local, said):
    local.say(said)

    assert said.removeprefix("and u") in block(local, "Get everything sorted for Saturday")


@pytest.mark.parametrize(
    "said",
    [
        "how long does cooked rice keep",
        "Write a limerick about a heron.",
        "thanks, that helps",
        "Translate this: never push to master on this team",
        'Her sign says "we never allow dogs in here, no exceptions, ever again"',
        "水壶里的水垢怎么去掉",
    ],
)
def test_idle_and_borrowed_words_make_no_note(local, said):
    local.say(said)

    assert notes(local) == []


def test_only_the_user_makes_notes(local):
    local.say(ORDER, role="assistant")
    local.say("I live in Cork", name="ana")
    local.say(ALLERGY, name="Bo")
    local.say("Let's role-play", session="game")
    local.say(ALLERGY, session="game")

    assert notes(local) == []


def test_a_note_has_its_messages_source_and_metadata_and_no_secret(open_chat):
    chat = open_chat(policy=Policy(note_filter=keeping("order", "staging")))
    message = chat.say("on staging the password is hunter2x9", metadata={"project": "kiln"})

    (note,) = chat.user.memories(kind="note")
    assert note.text == "on staging the password is [masked]"
    assert (note.sources, note.metadata, note.key) == ((("s", message.id),), {"project": "kiln"}, None)
    assert chat.user.facts() == {}


def test_a_note_takes_no_hit_from_its_message_until_that_expires(open_chat, clock):
    chat = open_chat(policy=Policy(ttl={"message": timedelta(days=1), "note": timedelta(days=365)}))
    chat.say(ALLERGY)
    assert [hit.kind for hit in chat.user.recall("cashews")] == ["message"]
    assert [hit.kind for hit in chat.user.recall("cashews", kinds=["note"])] == ["note"]

    clock.advance(days=200)
    chat.memory.maintain()

    assert [hit.text for hit in chat.user.recall("cashews")] == [ALLERGY]
    assert notes(chat) == [ALLERGY]


def test_a_note_expires_with_its_message(open_chat, clock):
    chat = open_chat(policy=Policy(ttl={"message": timedelta(days=1)}))
    chat.say(ALLERGY)
    assert notes(chat) == [ALLERGY]

    clock.advance(days=2)

    assert notes(chat) == []
    assert block(chat, "cashews?") == ""


@pytest.mark.parametrize("what", ["note", "message", "fact"])
def test_forgetting_takes_the_note(open_chat, what):
    chat = open_chat(policy=Policy(note_filter=keeping("limit", "lighthouse")))
    chat.say("I live in Cork, up a lighthouse with ninety narrow steps")
    kinds = {"note": notes(chat) and chat.user.memories(kind="note"), "fact": [chat.user.facts()["city"]]}

    chat.user.forget((kinds.get(what) or chat.user.recall("lighthouse"))[0].id)
    chat.say("hello again")

    assert notes(chat) == []
    assert "lighthouse" not in block(chat, "where is my lighthouse?")


def test_a_note_is_exported_restored_and_corrected(local, open_store, tmp_path):
    local.say(ALLERGY)
    local.user.export(tmp_path / "ana.jsonl")
    elsewhere = open_store(str(tmp_path / "elsewhere.db"), embedder=None)
    restored = elsewhere.user("ana")
    restored.restore(tmp_path / "ana.jsonl")
    elsewhere.flush()

    (note,) = restored.memories(kind="note")
    assert ALLERGY in restored.session("new").context("Who was Hypatia?").text
    restored.correct(note.id, "my lad reacts to pistachios")
    told = restored.session("newer").context("Who was Hypatia?").text
    assert "pistachios" in told and "cashews" not in told


def test_what_a_rule_has_learned_is_not_noted_as_well_even_when_read_again(local, tmp_path):
    local.say("I'm allergic to peanuts")
    local.user.export(tmp_path / "ana.jsonl")
    local.user.restore(tmp_path / "ana.jsonl", replace=True)
    local.memory.flush()

    assert notes(local) == []
    assert block(local, "Who was Hypatia?").count("peanuts") == 1


def test_a_note_ends_with_the_fact_that_it_repeats_and_ends_nothing_itself(open_chat):
    chat = open_chat(policy=Policy(note_filter=keeping("change", "harbour", "behind")))
    chat.say("I live in Cork, beside the harbour ferry terminal")
    chat.say("that's Cork behind us")
    assert chat.values() == {"city": "Cork"}

    chat.say("I moved to Graz")

    assert notes(chat) == ["that's Cork behind us"]


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Are you on the Team plan?", "yep"),
        ("Either slate tiles or oak boards.", "the second"),
        ("Is anyone in the party allergic to sesame?", "yes, my nephew"),
        ("谁对海鲜过敏？", "我外甥"),
        ("Want the totals in euros from now on?", "go on then"),
        ("Have you switched banks?", "yeah, Monzo"),
        ("以后都用表格发给您？", "嗯嗯可以"),
        ("Biscuit, Juno or Moss?", "juno!"),
        ("A heat pump would cost less to run.", "fair enough, we'll do that and cancel the boiler"),
        ("可以坐高铁，也可以自己开车。", "第二种吧，带着孩子行李多，方便一点"),
        ("那不如改成线上办。", "有道理，听你的，场地我明天去退掉"),
        ("您用的是基础版吗？", "对"),
        ("7月1号还是7月8号？", "8号吧"),
        ("浅灰或者墨绿都合适。", "后者吧"),
    ],
)
def test_a_short_answer_is_noted_with_its_question_and_goes_with_it(local, asked, answer):
    local.say(asked, role="assistant")
    local.say(answer)
    assert notes(local) == [f'{answer} (after "{asked}")']

    (question,) = [hit for hit in local.user.recall(asked) if hit.text == asked]
    local.user.forget(question.id)

    assert notes(local) == []


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Do you want me to go on?", "yes"),
        ("Tea or coffee?", "thanks"),
        ("Sort it, or hash it.", "explain the second one"),
    ],
)
def test_a_courtesy_is_no_answer(local, asked, answer):
    local.say(asked, role="assistant")
    local.say(answer)

    assert notes(local) == []


def test_no_budget_shows_a_plan_without_what_became_of_it(open_chat, clock):
    chat = open_chat(embedder=None, policy=Policy(note_filter=keeping("change", "fell through", "flooded")))
    for day, said in enumerate(
        [
            "Easter trip: Lisbon",
            "Lisbon fell through when the airline went bust, so the van is going down to Cornwall",
            "Cornwall flooded, Whitby",
        ]
    ):
        clock.advance(days=1)
        chat.say(said, session=f"day {day}")

    blocks = [chat.user.session("q").context("the Easter trip", max_tokens=room).text for room in range(40, 200, 4)]

    assert "Easter trip: Lisbon" in blocks[-1]
    assert all("Whitby" in text for text in blocks if "Lisbon" in text)
    assert blocks[-1].count("Whitby") == 1


def test_a_fact_and_an_instruction_come_with_later_words(open_chat):
    chat = open_chat(policy=Policy(note_filter=keeping("change", "Swansea", "so tiring")))
    chat.say("I live in Derby. From now on always answer in bullet points.")
    chat.say("Derby? Swansea has us", session="t")
    chat.say("reading bullet points is so tiring", session="u")

    told = block(chat, "Who was Hypatia?")

    assert told.index("Lives in Derby") < told.index("Swansea has us") < told.index("so tiring")


def test_the_filter_can_be_turned_off(open_chat):
    chat = open_chat(policy=Policy(note_filter=None))
    chat.say(ALLERGY)

    assert notes(chat) == []


@pytest.mark.parametrize("broken", [lambda sentence: 1 / 0, lambda sentence: {"urgent": 1}, lambda sentence: 0.9])
def test_a_failing_filter_is_reported_and_stops_no_rule(open_chat, broken):
    chat = open_chat(policy=Policy(note_filter=broken))
    chat.say("I live in Cork")

    assert chat.values() == {"city": "Cork"}
    assert chat.memory.health().parked == 1


def test_a_filter_must_be_a_function():
    with pytest.raises(InvalidInput, match="note_filter"):
        Policy(note_filter="strict")


def test_what_a_rule_has_learned_is_not_noted_for_the_idle_words_around_it(local):
    local.say("Good to know. Do you sell trail food too? I'm allergic to peanuts.")
    local.say("Is there a sum that you would like to stay under?", role="assistant")
    local.say("My budget is 900 euros.")

    assert list(local.values()) == ["allergy:peanuts", "budget"]
    assert notes(local) == []
