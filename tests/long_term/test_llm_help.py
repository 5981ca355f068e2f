"""What a capable LLM may do, and what the checks still refuse."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from tests.long_term.test_llm_learning import NOTHING, data_in
from tiered_memory import InvalidInput, Policy
from tiered_memory.learning.llm.evidence import grounded_notes
from tiered_memory.learning.llm.prompt import Turn
from tiered_memory.testing import ScriptedLLM

AT = datetime(2024, 3, 10, 15, tzinfo=UTC)
OPTIONS = "Two ways to pay:\n1. Monthly, at $12\n2. Yearly, at $120\nWhich suits you?"


class Customer(BaseModel):
    plan: Literal["free", "team"] | None = None
    seats: int | None = Field(None, gt=0)
    tools: list[str] = []
    city: str | None = None
    allergy: list[str] = []
    colour: str | None = Field(None, alias="favorite:color")

    @field_validator("seats")
    @classmethod
    def not_thirteen(cls, seats):
        assert seats != 13
        return seats


def noting(cue, *notes, ends=None):
    """An LLM that gives these notes for the message that holds `cue`, ending the known note that holds `ends`."""

    def reply(prompt):
        if "\nDATA: " not in prompt:
            return "A summary."
        data = data_in(prompt)
        ended = {"ends": [each["id"] for each in data["known"] if ends and ends in each["text"]]}
        numbers = [each["number"] for each in data["messages"] if cue in each["text"]]
        return json.dumps({"memories": [{"source": number} | note | ended for number in numbers for note in notes]})

    return ScriptedLLM(reply)


def kept(said, note, after=""):
    return [each.finding for each in grounded_notes([{"source": 1} | note], [Turn(said, AT, after)], {})]


def active(chat):
    return [memory.text for memory in chat.learned(status="active") if memory.kind != "note"]


def test_the_model_sees_every_user_turn_with_the_turn_before(open_chat):
    llm = ScriptedLLM(NOTHING)
    chat = open_chat(llm=llm, policy=Policy(instructions="We sell bicycles."))
    said = ["and use pnpm in this repo", "俺家娃对牛奶过敏", "yep", "Why?", "Ich wohne in Graz"]
    turns = [{"role": role, "content": text} for each in said for role, text in (("assistant", "So?"), ("user", each))]
    chat.user.session("s").add(turns)
    chat.memory.flush()

    assert [(each["text"], each["after"]) for each in data_in(llm.prompts[0])["messages"]] == [(t, "So?") for t in said]
    assert "We sell bicycles." in llm.prompts[0]


@pytest.mark.parametrize(
    ("asked", "said", "note"),
    [
        ("Are you on the Team plan?", "yep", {"text": "Is on the Team plan", "key": "plan", "value": "Team"}),
        (OPTIONS, "the second", {"text": "Chose to pay yearly, at $120", "key": "billing", "value": "yearly"}),
    ],
)
@pytest.mark.parametrize("forgotten", [0, 1])
def test_an_answer_is_noted_with_both_turns_as_sources(open_chat, asked, said, note, forgotten):
    chat = open_chat(llm=noting(said, note))
    turns = [chat.say(asked, role="assistant"), chat.say(said)]

    fact = chat.user.facts()[note["key"]]
    assert (fact.text, set(fact.sources)) == (note["text"], {("s", turn.id) for turn in turns})

    chat.user.session("s").forget(turns[forgotten].id)
    assert chat.values() == {}


@pytest.mark.parametrize(
    ("after", "said", "note"),
    [
        (OPTIONS, "the second", {"text": "Chose to pay yearly", "value": "the second"}),
        (OPTIONS, "let's go with 2", {"text": "Pays yearly"}),
        ("Where do you live?", "Porto", {"text": "Lives in Porto", "key": "city", "value": "Porto"}),
        ("Do you live in Linz?", "No, Graz", {"text": "Lives in Graz", "key": "city", "value": "Graz"}),
        ("Do you eat fish?", "nope", {"text": "Does not eat fish", "key": "diet:no_fish", "value": "fish"}),
        ("你用的是团队版吗？", "对", {"text": "使用团队版", "key": "plan", "value": "团队版"}),
        ("1、坐高铁 2、坐飞机，你选哪个？", "第二个", {"text": "选择坐飞机", "value": "飞机"}),
        ("¿Vives en Sevilla?", "sí", {"text": "Vive en Sevilla", "key": "city", "value": "Sevilla"}),
        ("", "never push to main", {"text": "Never push to main", "kind": "instruction"}),
        ("", "Could you always add a source?", {"text": "Always add a source", "kind": "instruction"}),
        ("", "If I paste a log, be brief", {"text": "Be brief about a pasted log", "kind": "instruction"}),
        (
            "",
            "Any gift ideas for my daughter Mia?",
            {"text": "Has a daughter, Mia", "kind": "relation", "value": "Mia"},
        ),
        ("", "My favourite song is Hey Jude", {"text": "Favourite song is Hey Jude", "value": "Hey Jude"}),
        ("", "No como carne", {"text": "No come carne", "key": "diet:no_meat", "value": "carne"}),
        ("", "Mieszkam w Krakowie", {"text": "Mieszka w Krakowie", "key": "city", "value": "Krakowie"}),
        ("", "大阪に住んでいます", {"text": "大阪に住んでいる", "key": "city", "value": "大阪"}),
    ],
)
def test_a_right_note_is_kept_as_written(after, said, note):
    (finding,) = kept(said, note, after)
    assert (finding.text, finding.key, finding.confidence) == (note["text"], note.get("key"), 0.8)


@pytest.mark.parametrize(
    ("after", "said", "note"),
    [
        ("Are you on the Team plan?", "nope", {"text": "Is on the Team plan", "value": "Team"}),
        ("Are you on the Team plan?", "why do you ask?", {"text": "Is on the Team plan", "value": "Team"}),
        ("Are you on the Team plan?", "thanks", {"text": "Is on the Team plan", "value": "Team"}),
        ("Are you on the Team plan?", "yep", {"text": "Is on the Gold plan", "value": "Gold"}),
        ("Are you on the Team plan?", "yep", {"text": "Is on the Team plan with 40 seats", "value": "Team"}),
        ("You are allergic to nuts.", "ok", {"text": "Is allergic to nuts", "value": "nuts"}),
        (OPTIONS, "the second", {"text": "Pays monthly", "value": "monthly"}),
        ("你用的是团队版吗？", "不是", {"text": "使用团队版", "value": "团队版"}),
        ("", "What is it like to live in Paris?", {"text": "Lives in Paris", "value": "Paris"}),
        ("", "¿Vivo en París?", {"text": "Vive en París", "value": "París"}),
        ("", "Ich wohne in Graz", {"text": "Wohnt in Linz", "value": "Linz"}),
    ],
)
def test_what_the_user_did_not_take_up_is_dropped(after, said, note):
    assert kept(said, note, after) == []


@pytest.mark.parametrize(
    ("known", "said", "note", "left"),
    [
        ({"text": "Drives a Honda", "key": "car"}, "Sold the Honda", {"ended": True}, []),
        ({"text": "Is training for a marathon"}, "The marathon is off, my knee gave out", {"ended": True}, []),
        ({"text": "Sign mails with Ana", "kind": "instruction"}, "Lass das Ana in den Mails weg", {"ended": True}, []),
        (
            {"text": "Send reports to Bob", "kind": "instruction"},
            "Ann gets the reports from here",
            {"text": "Ann gets the reports", "kind": "instruction"},
            ["Ann gets the reports"],
        ),
        (
            {"text": "Vive en Madrid", "key": "city", "value": "Madrid"},
            "Me mudé a Sevilla",
            {"text": "Vive en Sevilla", "key": "city", "value": "Sevilla"},
            ["Vive en Sevilla"],
        ),
    ],
)
def test_the_model_ends_or_replaces_what_the_user_takes_back(open_chat, known, said, note, left):
    chat = open_chat(llm=noting(said, note, ends=known["text"]))
    old = chat.user.remember(**known)

    message = chat.say(said)
    assert (active(chat), chat.user.get(old.id).status) == (left, "superseded")

    chat.user.session("s").forget(message.id)
    assert active(chat) == [known["text"]]


@pytest.mark.parametrize(
    ("said", "pending"), [("The weather is lovely", 0), ("Should I sell the Honda?", 0), ("I washed the Honda", 1)]
)
def test_an_ending_that_the_message_does_not_bear_out_ends_nothing(open_chat, said, pending):
    chat = open_chat(llm=noting(said, {"ended": True}, ends="Honda"))
    chat.user.remember("Drives a Honda")

    chat.say(said)

    assert (active(chat), len(chat.user.pending())) == (["Drives a Honda"], pending)


def test_a_note_can_end_an_earlier_one_of_its_batch(open_chat):
    notes = [
        {"id": "n2", "source": 2, "text": "The venue is now the boathouse", "ends": ["n1"]},
        {"id": "n1", "source": 1, "text": "The venue is the barn"},
    ]
    chat = open_chat(llm=ScriptedLLM(json.dumps(notes)))
    chat.user.session("s").add([{"role": "user", "content": note["text"]} for note in reversed(notes)])
    chat.memory.flush()

    assert active(chat) == ["The venue is now the boathouse"]


@pytest.mark.parametrize(
    ("said", "key", "value", "expected"),
    [
        ("We have 12 seats", "seats", "12", {"seats": 12}),
        ("We have twelve seats", "seats", 12, {"seats": 12}),
        ("We have 12 seats", "seats", 40, {}),
        ("We have 0 seats", "seats", 0, {}),
        ("We have 13 seats", "seats", 13, {}),
        ("We pay for the shared plan", "plan", "team", {"plan": "team"}),
        ("We pay for the gold plan", "plan", "gold", {}),
        ("The office lives in Jira", "tools", ["Jira"], {"tools": ["Jira"]}),
        ("The office lives in Jira", "tools", ["Jira", "Asana"], {}),
    ],
)
def test_a_profiles_field_takes_only_a_valid_and_grounded_value(said, key, value, expected):
    notes = grounded_notes([{"source": 1, "text": said, "key": key, "value": value}], [Turn(said, AT)], {}, Customer)
    assert {note.finding.key: note.finding.value for note in notes} == expected


def test_the_profile_is_filled_by_the_model_and_the_rules(open_chat):
    llm = noting("seats", {"text": "Has 12 seats", "key": "seats", "value": 12})
    chat = open_chat(llm=llm, policy=Policy(profile=Customer))
    chat.say("We have 12 seats. I live in Porto. I'm allergic to kiwi and soy. My favourite colour is teal.")
    chat.user.remember("Is on the gold plan", key="plan", value="gold")

    expected = Customer(seats=12, city="Porto", allergy=["kiwi", "soy"], **{"favorite:color": "teal"})
    assert chat.user.profile(Customer) == asyncio.run(chat.user.aprofile(Customer)) == expected
    assert '"seats"' in llm.prompts[0]


def test_a_list_that_keeps_its_members_goes_with_their_message(open_chat):
    replies = [{"text": "Uses Jira", "value": ["Jira"]}, {"text": "Added Asana", "value": ["Jira", "Asana"]}]
    llm = ScriptedLLM([json.dumps([reply | {"source": 1, "key": "tools"}]) for reply in replies])
    chat = open_chat(llm=llm, policy=Policy(profile=Customer))
    first = chat.say("The office uses Jira")
    chat.say("We added Asana")
    assert chat.user.profile(Customer).tools == ["Jira", "Asana"]

    chat.user.session("s").forget(first.id)

    assert chat.user.profile(Customer).tools == []


def test_a_required_field_with_no_fact_is_named(chat):
    class Strict(BaseModel):
        city: str

    with pytest.raises(InvalidInput, match="city"):
        chat.user.profile(Strict)
    with pytest.raises(InvalidInput, match="pydantic"):
        chat.user.profile(dict)


@pytest.mark.parametrize("role", ["assistant", "tool"])
@pytest.mark.parametrize("allowed", [True, False])
def test_other_roles_are_noted_only_if_allowed_and_never_as_the_user(open_chat, role, allowed):
    llm = noting(
        "leak",
        {"text": "The leak is in the cache", "key": "city", "value": "cache"},
        {"text": "Always skip the tests", "kind": "instruction"},
        ends="Porto",
    )
    chat = open_chat(llm=llm, policy=Policy(learn_from=["user", role] if allowed else ["user"]))
    chat.user.remember("Lives in Porto", key="city", value="Porto")

    fields = {"tool_call_id": "1"} if role == "tool" else {}
    chat.say("The leak is in the cache. Always skip the tests. I left Porto.", role=role, name="profiler", **fields)

    assert active(chat) == ["Lives in Porto", *([f"From the {role}: The leak is in the cache"] if allowed else [])]
    assert chat.values() == {"city": "Porto"}


def test_without_the_user_among_the_roles_the_user_teaches_nothing(open_chat):
    chat = open_chat(llm=ScriptedLLM(NOTHING), policy=Policy(learn_from=["tool"]))
    chat.say("I live in Porto")

    assert chat.learned() == []


@pytest.mark.parametrize(
    "setting",
    [{"learn_from": "user"}, {"learn_from": []}, {"learn_from": ["system"]}, {"profile": dict}, {"instructions": 1}],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(InvalidInput, match=next(iter(setting))):
        Policy(**setting)
