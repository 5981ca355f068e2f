import pytest

from tiered_memory import InvalidInput


@pytest.mark.parametrize(
    ("said", "text", "expected"),
    [
        ("I'm allergic to peanuts", "Allergic to cashews", {"allergy:cashews": "cashews"}),
        ("I'm allergic to peanuts", "The user is allergic to cashews.", {"allergy:cashews": "cashews"}),
        ("我对花生过敏", "对虾过敏", {"allergy:shrimp": "虾"}),
        ("I live in Porto", "Lives in Graz", {"city": "Graz"}),
        ("I live in Porto", "Works at Porto Editora", {"employer": "Porto Editora"}),
        ("I love jazz", "Dislikes jazz", {"likes:jazz": False}),
        ("I love jazz", "Likes blues", {"likes:blues": True}),
        ("My dog is called Rex", "Has a dog named Max", {"pet:dog:max": "Max"}),
        ("I have asthma", "Health: eczema", {"health:eczema": "eczema"}),
        ("Always use tabs", "Indent by two", {"instruction:indent_by_two": "Indent by two"}),
        ("I'm allergic to peanuts", "Sneezes in spring", {}),
    ],
)
def test_key_and_value_follow_the_text(chat, said, text, expected):
    chat.say(said)
    (wrong,) = chat.user.facts().values()

    right = chat.user.correct(wrong.id, text)

    assert chat.values() == expected
    assert (right.text, right.status, chat.user.get(wrong.id).status) == (text, "active", "rejected")


def test_the_old_keys_next_value_leaves_the_correction_alone(chat):
    chat.say("I'm allergic to peanuts")
    chat.user.correct(chat.user.facts()["allergy:peanuts"].id, "Allergic to cashews")

    chat.say("I'm allergic to peanuts")

    assert chat.values() == {"allergy:cashews": "cashews", "allergy:peanuts": "peanuts"}


@pytest.mark.parametrize(
    ("old", "value", "new", "expected"),
    [
        ("Is on the gold plan", "gold", "Is on the silver plan", "silver"),
        ("Has 3 seats", 3, "Has 12 seats", 12),
        ("Is on the gold plan", "gold", "Lives in Graz", None),
    ],
)
def test_an_applications_key_stays(chat, old, value, new, expected):
    chat.user.correct(chat.user.remember(old, key="plan", value=value).id, new)

    assert chat.values() == {"plan": expected}


def test_a_given_key_and_value_win_and_the_value_before_returns(chat):
    chat.say("I live in Porto")
    chat.say("I moved to Graz")
    wrong = chat.user.facts()["city"]
    with pytest.raises(InvalidInput):
        chat.user.correct(wrong.id, "Lives in Graz in summer", key="")

    right = chat.user.correct(wrong.id, "Lives in Graz in summer", key="summer_home", value={"city": "Graz"})

    assert chat.values() == {"city": "Porto", "summer_home": {"city": "Graz"}}
    assert chat.user.correct(right.id, "Lives in Linz", key=None).key is None


def test_a_correction_that_moves_to_a_taken_key_becomes_its_value(chat):
    chat.say("I live in Porto")
    chat.say("I work at Acme")

    chat.user.correct(chat.user.facts()["city"].id, "Works at Porto Editora")

    assert chat.values() == {"employer": "Porto Editora"}


def test_what_had_ended_stays_ended_under_its_new_key(chat):
    chat.say("I'm allergic to peanuts")
    chat.say("I'm not allergic to peanuts anymore")

    chat.user.correct(chat.user.history("allergy:peanuts")[0].id, "Allergic to cashews")

    assert (chat.values(), chat.statuses("allergy:cashews")) == ({}, [("cashews", "superseded")])


@pytest.mark.parametrize("again", ["Likes opera", "likes OPERA."])
@pytest.mark.parametrize(
    "first", [lambda chat: chat.say("I love opera"), lambda chat: chat.user.remember("Likes opera", key="likes:opera")]
)
def test_remembering_what_is_known_gives_one_memory(chat, first, again):
    first(chat)

    assert chat.user.remember(again).id == chat.user.facts()["likes:opera"].id
    assert [memory.text for memory in chat.learned() if memory.kind != "note"] == ["Likes opera"]


@pytest.mark.parametrize("key", [None, "music"])
def test_remembering_in_another_case_gives_one_memory(chat, key):
    assert chat.user.remember("Likes opera", key=key).id == chat.user.remember("likes Opera", key=key).id


def test_learning_what_was_remembered_gives_one_memory(chat):
    remembered = chat.user.remember("Likes opera")
    chat.say("I love opera")

    assert chat.user.facts()["likes:opera"].id == remembered.id
