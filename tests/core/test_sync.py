from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.chat import assistant, calling, exchanges, result, texts, user
from tiered_memory.short_term import alignment
from tiered_memory.short_term.alignment import Line
from tiered_memory.storage.sql import Sql


def test_a_resent_history_adds_only_its_new_message(memory):
    chat = memory.user("ana").session("s")
    history = [user("yes"), assistant("Sure?")]
    chat.add(history)

    assert texts(chat.sync([*history, user("yes")])) == ["yes"]
    assert chat.sync([*history, user("yes")]) == []
    assert texts(chat.messages()) == ["yes", "Sure?", "yes"]


def test_a_client_may_send_only_its_last_messages_and_a_changing_system_prompt(memory):
    chat = memory.user("ana").session("s")
    chat.sync([{"role": "system", "content": "It is Monday."}, *exchanges(6)])

    added = chat.sync([{"role": "system", "content": "It is Friday."}, *exchanges(3, start=4)])

    assert texts(added) == ["question 6", "answer 6"]
    assert len(chat.messages()) == 15


def test_a_client_may_leave_out_the_tool_steps(memory):
    chat = memory.user("ana").session("s")
    chat.add([user("weather?"), calling("c"), result("c"), assistant("Sunny.")])

    assert texts(chat.sync([user("weather?"), assistant("Sunny."), user("thanks")])) == ["thanks"]
    assert len(chat.messages()) == 5


def test_a_diverging_history_restarts_the_window_and_teaches_nothing_twice(memory):
    ana = memory.user("ana")
    chat = ana.session("s")
    chat.sync([user("hello"), assistant("Hi."), user("I live in Porto.")])
    memory.flush()

    rewritten = [user("hello there"), assistant("Hi."), user("I live in Porto."), user("Any cafés?")]
    chat.sync(rewritten)
    memory.flush()

    assert texts(chat.context().messages) == [message["content"] for message in rewritten]
    assert len(ana.facts()["city"].sources) == 1
    assert texts(ana.recall("Porto", kinds=["message"])).count("I live in Porto.") == 1


def test_asking_for_another_answer_takes_the_old_one_out_of_the_window(memory):
    chat = memory.user("ana").session("s")
    chat.sync(exchanges(2))

    assert chat.sync(exchanges(2)[:-1]) == []
    assert texts(chat.context().messages) == ["question 0", "answer 0", "question 1"]


def test_a_forgotten_message_does_not_return_with_a_history_that_has_no_ids(memory):
    chat = memory.user("ana").session("s")
    history = [user("hello"), user("my secret"), assistant("Noted.")]
    chat.forget(chat.sync(history)[1].id)

    chat.sync([*history, user("next")])
    assert texts(chat.messages()) == ["hello", "Noted.", "next"]

    chat.sync([user("changed"), *history[1:], user("next")])
    assert texts(chat.messages()) == ["changed", "Noted.", "next"]


def test_a_new_message_in_the_place_of_a_forgotten_one_is_added(memory):
    chat = memory.user("ana").session("s")
    chat.forget(chat.sync([user("hello"), user("my secret")])[1].id)

    assert texts(chat.sync([user("hello"), user("something else")])) == ["something else"]


def test_a_deleted_conversation_does_not_return(memory):
    chat = memory.user("ana").session("s")
    chat.sync(exchanges(3))
    chat.delete()

    assert texts(chat.sync(exchanges(4))) == ["question 3", "answer 3"]


def test_after_any_syncs_the_transcript_ends_with_the_last_history(sqlite_memory):
    histories = st.lists(st.lists(st.sampled_from("abc").map(user), min_size=1, max_size=6), min_size=1, max_size=4)

    @settings(derandomize=True, max_examples=120, deadline=None, suppress_health_check=list(HealthCheck))
    @given(histories)
    def check(histories):
        ana = sqlite_memory.user("ana")
        ana.erase()
        for history in histories:
            ana.session("s").sync(history)
            assert texts(ana.session("s").messages(last=len(history))) == [each["content"] for each in history]
            assert ana.session("s").sync(history) == []

    check()


def test_messages_with_ids_outlast_a_changed_question_before_them(memory):
    chat = memory.user("ana").session("s")
    later = [assistant("Hi.", id="b"), user("Any cafés?", id="c")]
    chat.sync([user("hello", id="a"), *later])

    for _ in range(2):
        chat.sync([user("hello there", id="x"), *later])
        assert texts(chat.messages()) == ["hello there", "Hi.", "Any cafés?"]


def test_lining_up_a_repetitive_chat_takes_steps_in_proportion_to_its_length(monkeypatch):
    compared = []
    is_same = alignment.is_same
    monkeypatch.setattr(alignment, "is_same", lambda *lines: compared.append(1) or is_same(*lines))
    transcript = [Line(f"key {n}", "user", n % 2) for n in range(10_000)]
    history = [Line(None, "user", 7 if n == 5000 else n % 2) for n in range(10_000)]

    assert alignment.align(transcript, history).known == 5000
    assert len(compared) < 25 * len(transcript)


def test_a_sync_of_the_last_messages_reads_only_the_end_of_the_transcript(memory, monkeypatch):
    chat = memory.user("ana").session("s")
    chat.add(exchanges(400))
    read = []
    rows = Sql.rows
    monkeypatch.setattr(Sql, "rows", lambda *given, **values: read.extend(found := rows(*given, **values)) or found)

    assert texts(chat.sync(exchanges(10, start=391))) == ["question 400", "answer 400"]
    assert 20 < len(read) < 100
