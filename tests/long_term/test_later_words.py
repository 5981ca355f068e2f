"""Earlier words are never sent without the later ones about them, however much else was changed in between."""

import random

import pytest

from tiered_memory import Policy

THREADS = {
    "en": [
        ("supplier emails are copied to Priya", "Priya has left, so leave her off", "Write to a supplier"),
        ("the weekly report goes to Martin", "report goes to Helen now, not Martin", "Who gets the weekly report?"),
        ("we picked Lisbon for half term", "Lisbon is off, Seville has it", "Where do we go at half term?"),
        ("dentist is on the 20th", "dentist moved to the 22nd", "When is the dentist?"),
        ("Ruth is off meat", "Ruth eats meat again, that phase is over", "What does Ruth eat?"),
        ("recipes come in cups", "we have scales, so grams", "Give me a recipe for scones"),
        ("the van is insured with Aviva", "dropped Aviva for Zurich", "Who insures the van?"),
    ],
    "zh": [
        ("定了，十月底去成都", "成都不去了，改去厦门", "十月底去哪？"),
        ("周报发给老王", "老王调走了，给小李吧", "周报发给谁？"),
        ("牙医约在二十号", "牙医改到二十二号", "牙医是几号？"),
        ("快递放东门驿站", "驿站关门了，放丰巢", "快递放哪？"),
        ("女儿周三学钢琴", "钢琴停了，她要学画画", "女儿周三干什么？"),
    ],
}


def telling(open_store, clock, *, first=(), later=(), embedder=None, **settings):
    """A user for whom the filter knows these orders and changes, and nothing else."""

    def note_filter(sentence):
        return {"order": 1.0} if sentence in first else {"change": 1.0} if sentence in later else {}

    memory = open_store(":memory:", policy=Policy(note_filter=note_filter, **settings), embedder=embedder)
    user = memory.user("ana")

    def tell(*texts, reply="Noted."):
        session = user.session(f"day {len(user.conversations())}")
        for text in texts:
            clock.advance(seconds=30)
            session.add([{"role": "user", "content": text}, {"role": "assistant", "content": reply}])
        assert memory.flush()
        clock.advance(days=1)
        memory.maintain()

    return user, tell


def block(user, question, **options):
    return user.session("new").context(question, note_use=False, **options).text


@pytest.mark.parametrize("language", THREADS)
@pytest.mark.parametrize("seed", range(4))
def test_in_any_order_and_budget_no_plan_comes_without_its_change(open_store, clock, language, seed):
    chance = random.Random(seed)
    first, later, questions = zip(*THREADS[language], strict=True)
    user, tell = telling(open_store, clock, first=first, later=later)
    for said in (chance.sample(first, len(first)), chance.sample(later, len(later))):
        tell(*said[:3])
        tell(*said[3:])

    for question, wanted in zip(questions, later, strict=True):
        assert wanted in block(user, question)
        for room in (4000, chance.randrange(80, 400)):
            told = block(user, question, max_tokens=room)
            assert [old for old, new in zip(first, later, strict=True) if old in told and new not in told] == []


def test_of_many_changes_the_last_is_sent_and_few_others(open_store, clock):
    moves = [f"the kiln firing slid to week {week}" for week in range(11, 41)]
    user, tell = telling(open_store, clock, later=moves)
    tell("Remember that the kiln firing is in week 10")
    for move in moves:
        tell(move)

    told = block(user, "Who was Hypatia?")

    assert "week 10" in told and "week 40" in told
    assert told.count("slid") <= 4


def test_an_unrelated_change_does_not_travel_with_an_instruction(open_store, clock):
    later = ["dentist moved to the 22nd", "she passed, so that course is over and done with for the whole family"]
    user, tell = telling(open_store, clock, later=later)
    tell("Always cc Priya on supplier emails.")
    tell(*later)

    told = block(user, "Who was Hypatia?")

    assert "Priya" in told and not any(text in told for text in later)


def test_the_assistants_promise_comes_with_the_words_that_ended_the_order(open_store, clock):
    user, tell = telling(open_store, clock)
    tell("Whenever you draft an email to a supplier, cc Priya.", reply="I'll cc Priya on supplier emails.")
    tell("Stop cc'ing Priya.")

    told = block(user, "What did you say about supplier emails?")

    assert "I'll cc Priya" in told and "Stop cc'ing Priya" in told
    assert "instruction:" not in told


def test_a_card_comes_with_the_value_that_replaced_its_own(open_store, clock):
    user, tell = telling(open_store, clock)
    tell("My budget for the trip is 2400 euros, since the ferry to Bilbao is dear.")
    tell("trip budget got cut to 1800")

    told = block(user, "When did the ferry to Bilbao get dear?")

    assert "2400" in told and "1800" in told


def test_an_episode_says_that_it_is_outdated_and_comes_with_the_change(open_store, clock):
    user, tell = telling(open_store, clock, cards=1)
    tell("My budget for the trip is 2400 euros.", "Which ferry goes to Bilbao?", "Is there a cabin for dogs?")
    tell("trip budget got cut to 1800")

    told = block(user, "We discussed 2400 euros, a Bilbao ferry and a dog cabin")

    assert "summary (some of it since changed)" in told and "1800" in told


def test_an_episode_is_no_card_where_messages_answer(open_store, clock):
    user, tell = telling(open_store, clock, cards=3)
    tell("the weekly rota is on the fridge", "report a pothole", "is the sales tax going up")
    tell("the report goes to Helen", "is it going to rain", "name a river in Peru")

    told = block(user, "Who gets my weekly sales report?")

    assert len(user.memories(kind="summary")) == 2
    assert "weekly rota" in told and "summary:" not in told


def test_a_change_in_other_words_is_tied_by_its_meaning(open_store, clock):
    first = ["moms cardiologist is Dr. Okafor"]
    later = ["her heart specialist retired, the hospital gave us Lindqvist"]
    others = ["tyres", "invoices", "violin lessons", "compost", "the router", "passports", "window cleaning", "rugby"]
    others = [f"no more spending on {thing}" for thing in others]
    user, tell = telling(open_store, clock, first=first, later=later + others, embedder="local")
    for text in [*first, *others[:4], *later, *others[4:]]:
        tell(text)

    told = block(user, "Who was Hypatia?")

    assert "Okafor" in told and "Lindqvist" in told
    assert "no more spending" not in told


@pytest.mark.parametrize(("known", "is_noted"), [("sourdough sells at nine pounds", True), ("we open at six", False)])
def test_a_faint_change_is_noted_only_if_it_takes_up_a_memory(open_chat, known, is_noted):
    faint = "bumped the sourdough to ten fifty"
    chances = {known: {"fact": 1.0}, faint: {"change": 0.2}}
    chat = open_chat(policy=Policy(note_filter=lambda sentence: chances.get(sentence, {})))
    chat.say(known)
    chat.say(faint, session="t")

    assert (faint in [note.text for note in chat.user.memories(kind="note")]) == is_noted


def test_a_note_that_is_sent_as_later_words_brings_its_own(open_store, clock):
    first = ["always book an aisle seat on flights", "flights go on the Amex card"]
    later = ["the Amex expired, Visa it is"]
    user, tell = telling(open_store, clock, first=first, later=later)
    tell("Remember that I get sick on flights")
    for text in [*first, *later]:
        tell(text)

    blocks = [block(user, "Who was Hypatia?", max_tokens=room) for room in range(60, 200, 5)]

    assert "Amex card" in blocks[-1]
    assert all("Visa" in told for told in blocks if "Amex card" in told)


def test_other_peoples_news_does_not_travel_with_the_users_facts(open_store, clock):
    later = ["my friend Sam has left Bristol for good", "Tom quit the choir"]
    user, tell = telling(open_store, clock, later=later)
    tell("I live in Bristol. My husband is called Tom.")
    tell(*later)

    told = block(user, "Who was Hypatia?")

    assert "Bristol" in told and "Tom" in told
    assert not any(text in told for text in later)


def test_second_thoughts_on_a_known_subject_are_noted_whatever_the_filter_says(open_store, clock):
    first, later = "a lemon cake for mum", "actually mum would rather have carrot"
    user, tell = telling(open_store, clock, first=[first])
    tell(first)
    tell(later, "actually, that was funny")

    assert [note.text for note in user.memories(kind="note")] == [first, later]


@pytest.mark.parametrize(("kind", "is_noted"), [("decision", True), ("fact", False)])
def test_scrap_that_is_noted_where_there_is_a_decision_to_scrap(open_chat, kind, is_noted):
    first, later = "going with porcelain", "the joists wont take it, so scrap that, cork it is"
    chat = open_chat(policy=Policy(note_filter=lambda sentence: {kind: 1.0} if sentence == first else {}))
    chat.say(first)
    chat.say(later, session="t")

    assert (later in [note.text for note in chat.user.memories(kind="note")]) == is_noted


def test_a_new_medicine_travels_with_the_old_one(open_chat):
    first, later = "血压高，每天吃氨氯地平", "医生给换成缬沙坦了"
    chances = {first: {"limit": 1.0}, later: {"change": 1.0}}
    chat = open_chat(embedder=None, policy=Policy(note_filter=lambda sentence: chances.get(sentence, {})))
    chat.say(first)
    chat.say(later, session="t")

    told = block(chat.user, "Who was Hypatia?")

    assert first in told and later in told
