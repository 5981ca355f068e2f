import json

import pytest

from tests.support.openai_server import DROP, Raw
from tests.support.services import wait_until
from tiered_memory.learning.llm import batch
from tiered_memory.testing import ScriptedLLM

SAID = "I live in Porto. Latte is what gets me through the morning."
LATTE = {"id": "n1", "source": 1, "text": "Latte gets them through the morning", "key": "drink", "value": "latte"}
ANSWER = json.dumps({"memories": [LATTE]})
NOTHING = '{"memories": []}'


def data_in(prompt):
    return json.loads(next(line for line in prompt.splitlines() if line.startswith("DATA: "))[6:])


def inferring(text, base, memories=()):
    """A reply that concludes `text` from the known note that holds `base`, or else from the first new one."""

    def reply(prompt):
        label = next((note["id"] for note in data_in(prompt)["known"] if base in note["text"]), "n1")
        return json.dumps({"memories": memories, "inferences": [{"text": text, "from": [label], "confidence": 0.7}]})

    return reply


@pytest.mark.parametrize(
    "replies",
    [
        [f"```json\n{ANSWER}\n```"],
        [f"Here you go: {ANSWER} Hope that helps!"],
        [f"<think>Maybe {NOTHING}?</think>{ANSWER}"],
        ["", ANSWER],
        [{"reasoning_content": ANSWER}, ANSWER],
    ],
)
def test_an_answer_is_found_or_asked_for_again(open_chat, openai_server, replies):
    chat = open_chat(llm="openai:small")
    openai_server.reply(*replies)

    message = chat.say(SAID)

    assert chat.values() == {"city": "Porto", "drink": "latte"}
    assert chat.user.facts()["drink"].sources == (("s", message.id),)
    assert len(openai_server.chats) == len(replies)


@pytest.mark.parametrize("reply", ["", "I found no facts.", "<think>Hmm", {"reasoning_content": ANSWER}])
def test_no_answer_is_left_to_the_rules_and_shown_by_health(open_chat, openai_server, reply, caplog):
    chat = open_chat(llm="openai:small")
    openai_server.default_reply = reply

    chat.say(SAID)
    assert (chat.values(), chat.memory.health().parked) == ({"city": "Porto"}, 1)

    for _ in range(3):
        chat.memory.maintain()
        assert chat.memory.flush()
    assert len(openai_server.chats) == 4
    assert "will not be tried again" in caplog.text
    assert "Porto" not in caplog.text


@pytest.mark.parametrize("fault", [Raw(400), Raw(200, "<html>proxy</html>"), DROP])
def test_a_failing_server_is_tried_again(open_chat, openai_server, fault):
    chat = open_chat(llm="openai:small")
    openai_server.misbehave(fault)
    openai_server.default_reply = ANSWER

    chat.say(SAID)

    assert chat.values() == {"city": "Porto", "drink": "latte"}


def test_the_model_sees_known_keys_and_no_secrets(open_chat):
    llm = ScriptedLLM(NOTHING)
    chat = open_chat(llm=llm)
    chat.user.remember("Is on the gold plan", key="plan")

    chat.say("My password is hunter2 and I keep losing it")

    assert data_in(llm.prompts[0])["known"][0]["key"] == "plan"
    assert "hunter2" not in llm.prompts[0]


def test_a_poor_model_neither_invents_nor_repeats_nor_overwrites(open_chat):
    notes = [
        {"source": 1, "text": "Lives in Paris", "key": "city", "value": "Paris"},
        {"source": 1, "text": "Is allergic to peanuts", "key": "peanut_allergy", "value": "peanuts"},
        {"source": 1, "text": "Toast", "key": "city", "value": "toast"},
        {"source": 1, "text": "Toast", "key": "name", "value": "toast", "ended": True},
    ]
    chat = open_chat(llm=ScriptedLLM(NOTHING, json.dumps(notes)))
    chat.say("I'm Ana and I live in Porto")

    chat.say("I'm allergic to peanuts. Breakfast was toast.")

    assert chat.values() == {"name": "Ana", "city": "Porto", "allergy:peanuts": "peanuts"}


def test_a_message_forgotten_during_the_call_teaches_nothing(open_chat):
    def forget_then_answer(prompt):
        chat.user.session("s").forget("m")
        return inferring("Suggest coffee shops", "-", [LATTE])(prompt)

    chat = open_chat(llm=ScriptedLLM(forget_then_answer))
    chat.say(SAID, id="m")

    assert chat.learned() == []


def test_a_relation_from_the_model_can_be_walked(open_chat):
    note = {"source": 1, "kind": "relation", "text": "Priya leads Apollo", "relation": ["Priya", "leads", "Apollo"]}
    chat = open_chat(llm=ScriptedLLM(json.dumps([note])))
    chat.say("Priya leads Apollo these days")

    assert [memory.text for memory in chat.user.related("Apollo")] == ["Priya leads Apollo"]


def test_inferences_go_three_steps_deep_and_lose_confidence(open_chat):
    steps = ["Suggest coffee shops", "Prefers morning meetings", "Book early flights", "Needs airport lounges"]
    replies = [inferring(steps[0], "-", [LATTE]), *map(inferring, steps[1:], steps)]
    chat = open_chat(llm=ScriptedLLM(replies))
    for text in (SAID, "The day went well", "The week went well", "The month went well"):
        chat.say(text)

    inferred = chat.learned(kind="inference")
    assert [memory.text for memory in inferred] == steps[:3]
    assert [memory.confidence for memory in inferred] == [0.56, 0.392, 0.274]


@pytest.mark.parametrize(
    ("change", "statuses"),
    [
        (lambda user, base: user.forget(base.id), []),
        (lambda user, base: user.correct(base.id, "Drinks tea"), ["rejected"]),
        (lambda user, base: user.remember("Drinks tea", key="drink"), ["superseded"]),
    ],
)
def test_an_inference_falls_with_its_base(open_chat, change, statuses):
    chat = open_chat(llm=ScriptedLLM(inferring("Suggest coffee shops", "-", [LATTE])))
    chat.say(SAID)
    assert [memory.status for memory in chat.learned(kind="inference")] == ["active"]

    change(chat.user, chat.user.facts()["drink"])

    assert [memory.status for memory in chat.learned(kind="inference")] == statuses


def test_a_running_worker_gathers_slow_turns_and_reads_the_rest_when_the_talk_ends(open_memory, clock):
    llm = ScriptedLLM(NOTHING)
    user = open_memory(llm=llm, worker=True).user("ana")

    def batches():
        return [len(data_in(prompt)["messages"]) for prompt in llm.prompts if "\nDATA: " in prompt]

    for turn in range(15):
        clock.advance(minutes=5)
        user.session("s").add({"role": "user", "content": f"My locker has number {turn}. I am {20 + turn} years old."})
        wait_until(lambda age=str(20 + turn): [fact.value for fact in user.facts().values()] == [age])
        if turn == 11:
            wait_until(batches)
    assert batches() == [12]

    wait_until(lambda: clock.advance(hours=1) or len(batches()) == 2)
    assert batches() == [12, 3]


def test_a_turn_that_fills_the_batch_while_it_is_put_off_is_read_at_once(open_memory, monkeypatch):
    llm = ScriptedLLM(NOTHING)
    session = open_memory(llm=llm, worker=True).user("ana").session("s")
    turns = [{"role": "user", "content": f"My locker has number {turn}."} for turn in range(12)]
    until_it_ends = batch._until_it_ends

    def interrupted(*arguments):
        session.add(turns[-1])
        return until_it_ends(*arguments)

    monkeypatch.setattr(batch, "_until_it_ends", interrupted)
    session.add(turns[:-1])

    wait_until(lambda: any("\nDATA: " in prompt for prompt in llm.prompts), timeout=20)
    assert [len(data_in(prompt)["messages"]) for prompt in llm.prompts if "\nDATA: " in prompt] == [12]
