"""The files of other memories and assistants. The fixtures follow their producers' shapes."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.chat import texts
from tiered_memory import InvalidInput


def lines(session):
    return [(each.role, each.text) for each in session.messages()]


def mem0(id, text, **more):
    fields = {"hash": "0f", "metadata": None, "created_at": "2024-07-26T10:00:00-07:00", "updated_at": None}
    return {"id": id, "memory": text, "user_id": "ana", **fields, **more}


@pytest.mark.parametrize("wrap", [list, lambda found: {"results": found}, lambda found: {"memories": found}])
def test_mem0s_memories_keep_their_times_and_reach_the_block(memory, saved, wrap):
    ana = memory.user("ana")
    found = [
        mem0("a", "Is allergic to kiwi", categories=["health"], metadata={"app": "chef"}),
        mem0("b", "Drives a red van", updated_at="2024-09-01T00:00:00Z"),
        mem0("c", "Is on leave", expiration_date="2024-08-01"),
    ]

    report = ana.import_file(saved("mem0.json", wrap(found)))

    assert (report.memories, report.skipped) == (2, 1)
    kiwi, van = ana.memories()
    assert (kiwi.valid_from, van.valid_from) == (
        datetime(2024, 7, 26, 17, tzinfo=UTC),
        datetime(2024, 9, 1, tzinfo=UTC),
    )
    assert kiwi.metadata == {"user_id": "ana", "categories": ["health"], "app": "chef"}
    assert "kiwi" in ana.session("new").context("Suggest a dessert").text


def test_a_later_export_of_mem0_supersedes_what_was_rewritten_and_revives_nothing(memory, saved, tmp_path):
    ana = memory.user("ana")
    ana.import_file(saved("old.json", [mem0("a", "Lives in Porto"), mem0("b", "Has a cat")]))
    ana.forget(ana.memories()[1].id)
    later = saved("new.json", [mem0("a", "Lives in Graz", updated_at="2024-10-01"), mem0("b", "Has two cats")])

    assert [ana.import_file(later).memories for _ in range(2)] == [1, 0]

    ana.export(tmp_path / "ana.jsonl")
    memory.user("bea").restore(tmp_path / "ana.jsonl")
    history = [(each.text, each.status) for each in memory.user("bea").memories()]
    assert history == [("Lives in Porto", "superseded"), ("Lives in Graz", "active")]


def test_mem0s_graph_and_a_table_of_memories_are_read(ana, saved):
    graph = {"results": [], "relations": [{"source": "ana", "relationship": "works_at", "target": "initech"}]}
    ana.import_file(saved("graph.json", graph))
    ana.import_file(saved("table.csv", "id,memory,created_at\nm1,Plays the cello,2024-03-01\n"))

    assert texts(ana.related("initech")) == ["ana works at initech"]
    assert texts(ana.memories(kind="fact")) == ["Plays the cello"]


def test_the_memories_of_two_users_are_refused(ana, saved):
    with pytest.raises(InvalidInput, match="Split the file by user"):
        ana.import_file(saved("mem0.json", [mem0("a", "Has a cat"), mem0("b", "Has a dog", user_id="bob")]))
    assert ana.memories() == []


ZEP = {
    "role_type": [
        {"uuid": "1", "role": "Ana Reis", "role_type": "user", "content": "Hi", "created_at": "2024-03-01T09:00:00Z"},
        {"uuid": "2", "role": "Helper", "role_type": "assistant", "content": "Hello", "token_count": 2},
    ],
    "reference_time": [
        {"uuid_": "1", "role": "user", "name": "Ana Reis", "content": "Hi", "created_at": "2025-01-01T00:00:00Z"}
        | {"reference_time": "2024-03-01T09:00:00Z"},
        {"uuid_": "2", "role": "assistant", "content": "Hello", "processed": True},
    ],
}


@pytest.mark.parametrize("shape", ZEP)
def test_zeps_messages_are_read(ana, saved, shape):
    ana.import_file(saved("thread.json", {"messages": ZEP[shape], "row_count": 2, "total_count": 2}))

    first, second = ana.session("thread").messages()
    assert (first.id, first.role, first.name, first.at) == (
        "1",
        "user",
        "Ana Reis",
        datetime(2024, 3, 1, 9, tzinfo=UTC),
    )
    assert (second.role, second.text) == ("assistant", "Hello")


def test_claudes_export_gives_the_words_of_the_last_branch(ana, saved):
    def message(id, parent, sender, *blocks, **more):
        times = {"created_at": f"2024-05-01T10:0{id}:00.000000Z"}
        fields = {"text": "all the blocks as one", "content": list(blocks), "attachments": [], "files": []}
        return {"uuid": id, "sender": sender, "parent_message_uuid": parent, **times, **fields, **more}

    def text(words):
        return {"type": "text", "text": words, "citations": []}

    attached = [{"file_name": "cv.txt", "extracted_content": "I live in Oslo. " * 100_000}]
    tools = [{"type": "tool_use", "name": "search", "input": {}}, {"type": "tool_result", "content": []}]
    messages = [
        message("1", "00000000-0000-4000-8000-000000000000", "human", text("Check this CV"), attachments=attached),
        message("2", "1", "assistant", text("A first try")),
        message("3", "1", "assistant", {"type": "thinking", "thinking": "Hm"}, *tools, text("It is too long")),
    ]
    export = [
        {"uuid": "c1", "name": "CV review", "account": {"uuid": "u"}, "chat_messages": messages},
        {"uuid": "c2", "name": "", "chat_messages": []},
    ]

    report = ana.import_file(saved("conversations.json", export))

    assert lines(ana.session("c1")) == [("user", "Check this CV"), ("assistant", "It is too long")]
    assert ana.session("c1").messages()[0].metadata["files"] == ["cv.txt"]
    assert [each.title for each in ana.conversations()] == ["CV review"]
    assert report.reasons == {"not said or seen by the user": 1}


def assert_the_coding_session(memory, session_id):
    ana = memory.user("ana")
    memory.flush()
    said = ana.session(session_id).messages()
    assert [(each.role, each.text) for each in said] == [
        ("user", "Why does the build fail?"),
        ("assistant", "Let me look."),
        ("tool", "make: no rule"),
        ("tool", "Makefile"),
        ("assistant", "A rule is missing."),
    ]
    assert [call["id"] for call in said[1].tool_calls] == [said[2].tool_call_id, said[3].tool_call_id]
    assert said[0].at == datetime(2024, 5, 1, 10, tzinfo=UTC)
    assert ana.facts() == {}


def test_claude_codes_log_gives_what_was_typed_and_answered(sqlite_memory, ana, saved):
    def record(kind, content, **more):
        fields = {"parentUuid": None, "isSidechain": False, "cwd": "/shop", "sessionId": "s1", "type": kind}
        message = {"role": kind, "content": content}
        return (
            fields | {"message": message, "uuid": str(hash(str(content))), "timestamp": "2024-05-01T10:00:00Z"} | more
        )

    log = [
        {"type": "summary", "summary": "Build", "leafUuid": "9"},
        {"type": "file-history-snapshot", "messageId": "1", "snapshot": {}},
        {"type": "queue-operation", "content": "I live in Rome.", "sessionId": "s1"},
        record("user", "I live in Oslo.", isMeta=True),
        record("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
        record("user", "Why does the build fail?<system-reminder>I live in Bern.</system-reminder>"),
        record("assistant", [{"type": "thinking", "thinking": "Hm", "signature": "c2ln"}]),
        record("assistant", [{"type": "text", "text": "Let me look."}]),
        record("assistant", [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}]),
        record("assistant", [{"type": "tool_use", "id": "t2", "name": "Glob", "input": {}}]),
        record("user", "I live in Cork.", isSidechain=True),
        record("user", [{"type": "tool_result", "tool_use_id": "t1", "content": "make: no rule"}], toolUseResult={}),
        record("user", [{"type": "tool_result", "tool_use_id": "t2", "content": "Makefile"}]),
        record("assistant", [{"type": "text", "text": "A rule is missing."}]),
        record("user", "This session is being continued. I live in Graz.", isCompactSummary=True),
        {"type": "system", "subtype": "compact_boundary", "content": "Compacted", "sessionId": "s1"},
    ]

    report = ana.import_file(saved("s1.jsonl", log))

    assert_the_coding_session(sqlite_memory, "s1")
    assert report.reasons == {"not a message": 4, "not said or seen by the user": 5}
    assert ana.import_file(saved("copy.jsonl", log)).messages == 0


def test_codexs_log_gives_what_was_typed_and_answered(sqlite_memory, ana, saved):
    def record(kind, **payload):
        return {"timestamp": "2024-05-01T10:00:00.000Z", "type": kind, "payload": payload}

    def message(role, text):
        part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        return record("response_item", type="message", role=role, content=[part])

    log = [
        record("session_meta", id="s2", cwd="/shop", source="cli"),
        message("developer", "<permissions instructions>Ask first</permissions instructions>"),
        message("user", "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\nI live in Oslo.\n</INSTRUCTIONS>"),
        message("user", "<environment_context>\n<cwd>/shop</cwd>\n</environment_context>"),
        message("user", "# Context from my IDE setup:\n\n## My request for Codex:\nWhy does the build fail?"),
        record("event_msg", type="user_message", message="Why does the build fail?"),
        record("turn_context", model="any"),
        record("response_item", type="reasoning", summary=[], encrypted_content="c2ln"),
        message("assistant", "Let me look."),
        record("response_item", type="function_call", name="shell", arguments="{}", call_id="t1"),
        record("response_item", type="custom_tool_call", name="list", input=".", call_id="t2"),
        record("response_item", type="function_call_output", call_id="t1", output="make: no rule"),
        record("response_item", type="custom_tool_call_output", call_id="t2", output="Makefile"),
        message("assistant", "A rule is missing."),
        record("compacted", message="I live in Graz."),
    ]

    ana.import_file(saved("rollout.jsonl", log))

    assert_the_coding_session(sqlite_memory, "s2")


def test_sharegpts_function_calls_are_paired_with_their_results(ana, saved):
    def call(city):
        return {"name": "weather", "arguments": {"city": city}}

    turns = [
        ("human", "Porto, Graz and Oslo?"),
        ("function_call", json.dumps(call("Porto"))),
        ("observation", "sun"),
        ("function_call", json.dumps([call("Graz"), call("Oslo")])),
        ("observation", '["rain", {"snow": true}]'),
        ("gpt", "Mixed."),
    ]
    ana.import_file(saved("gpt.json", [{"conversations": [{"from": a, "value": b} for a, b in turns], "tools": "[]"}]))

    said = ana.session("gpt").messages()
    cities = {each["id"]: json.loads(each["function"]["arguments"])["city"] for m in said for each in m.tool_calls}
    results = {cities[each.tool_call_id]: each.text for each in said if each.role == "tool"}
    assert results == {"Porto": "sun", "Graz": "rain", "Oslo": '{"snow": true}'}


QUESTION = {"role": "user", "content": "Name a tea"}
ANSWER = {"role": "assistant", "content": "Assam"}


@pytest.mark.parametrize(
    "record",
    [
        {"instruction": "Name a tea", "input": "", "output": "Assam"},
        {"instruction": "Name a tea", "output": "Assam", "history": []},
        {"prompt": "Name a tea", "chosen": "Assam", "rejected": "Coffee"},
        {"instruction": "Name a tea", "input": "", "chosen": "Assam", "rejected": "Coffee"},
        {"prompt": [QUESTION], "completion": [ANSWER]},
        {"prompt": "Name a tea", "chosen": [QUESTION, ANSWER], "rejected": [QUESTION, ANSWER | {"content": "Coffee"}]},
        {"conversations": [{"from": "human", "value": "Name a tea"}], "chosen": {"from": "gpt", "value": "Assam"}},
        {"chosen": [QUESTION, ANSWER], "messages": [QUESTION, ANSWER]},
    ],
)
def test_instruction_and_preference_data_give_the_question_and_the_good_answer(ana, saved, record):
    ana.import_file(saved("data.jsonl", [record]))

    assert lines(ana.session("data")) == [("user", "Name a tea"), ("assistant", "Assam")]
    assert "Coffee" not in str(ana.session("data").messages())


def test_an_instruction_comes_with_its_input_and_its_history(ana, saved):
    record = {"instruction": "Translate", "input": "茶", "output": "Tea", "history": [["Ready?", "Yes"]]}

    ana.import_file(saved("data.jsonl", [record]))

    assert texts(ana.session("data").messages()) == ["Ready?", "Yes", "Translate\n\n茶", "Tea"]


def test_mem0s_expired_memories_and_its_name_for_the_user(ana, saved):
    relation = {"source": "user_id:_ana", "relationship": "works_at", "target": "initech"}
    found = {"results": [mem0("a", "Is on leave", expiration_date="2024-08-01")], "relations": [relation]}
    assert ana.import_file(saved("mem0.json", found)).reasons == {"expired": 1}
    assert texts(ana.memories()) == ["ana works at initech"]


def test_the_advice_on_a_zep_message_without_a_role_works(ana, saved):
    file = saved("zep.json", [{"role": "", "role_type": "norole", "content": "Hello"}])
    with pytest.raises(InvalidInput, match="field 'role_type'"):
        ana.import_file(file)
    ana.import_file(file, roles={"norole": "user"})
    assert lines(ana.session("zep")) == [("user", "Hello")]


@pytest.mark.parametrize(
    ("logged", "typed"),
    [
        ("<command-name>/fix</command-name>\n<command-args>the rounding</command-args>", "/fix the rounding"),
        ("<user-memory-input>Run make check</user-memory-input>", "Run make check"),
    ],
)
def test_what_was_typed_inside_claude_codes_tags_is_kept(ana, saved, logged, typed):
    record = {"sessionId": "s1", "cwd": "/shop", "type": "user", "message": {"role": "user", "content": logged}}
    ana.import_file(saved("s1.jsonl", [record]))
    assert lines(ana.session("s1")) == [("user", typed)]


@pytest.mark.parametrize(
    "records",
    [
        [{"instruction": "Translate", "input": "茶", "output": "Tea", "text": "### Instruction: Translate 茶 Tea"}],
        [{"instruction": "Translate", "context": "茶", "response": "Tea"}],
        [
            {
                "chosen": "\n\nHuman: Translate\n\n茶\n\nAssistant: Tea",
                "rejected": "\n\nHuman: Translate\n\nAssistant: No",
            }
        ],
        [
            {
                "chosen": [{"role": "user", "content": "Translate\n\n茶"}, {"role": "assistant", "content": "Tea"}],
                "rejected": [{"role": "user", "content": "Translate\n\n茶"}, {"role": "assistant", "content": "No"}],
            }
        ],
        [
            {
                "input": {"messages": [{"role": "user", "content": "Translate\n\n茶"}], "tools": []},
                "preferred_output": [{"role": "assistant", "content": "Tea"}],
                "non_preferred_output": [{"role": "assistant", "content": "No"}],
            }
        ],
        [
            {"role": "user", "parts": ["Translate\n\n茶"]},
            {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "Tea"}]},
        ],
        [
            {"role": "user", "parts": [{"type": "text", "text": "Translate\n\n茶"}]},
            {"role": "assistant", "parts": [{"type": "reasoning", "text": "Hm"}, {"type": "text", "text": "Tea"}]},
        ],
    ],
)
def test_a_question_is_read_whole_and_without_its_answer(ana, saved, records):
    ana.import_file(saved("data.jsonl", records))
    assert lines(ana.session("data")) == [("user", "Translate\n\n茶"), ("assistant", "Tea")]


@pytest.mark.parametrize("header", ["時間,角色,內容", "發送時間,發言人,訊息"])
def test_columns_in_traditional_characters_are_read(ana, saved, header):
    ana.import_file(saved("log.csv", f"{header}\n2024/3/25 下午 02:05:00,用戶,你好".encode("big5")), encoding="big5")
    assert [(each.text, each.at.hour) for each in ana.session("log").messages()] == [("你好", 14)]
