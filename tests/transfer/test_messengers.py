"""What messengers export. The fixtures follow their producers' shapes."""

from datetime import UTC, datetime

import pytest

from tests.transfer.helpers import transcripts
from tiered_memory import InvalidInput

ROLES = {"Ana": "user", "Support": "assistant"}


@pytest.mark.parametrize(
    ("head", "notice", "picture"),
    [
        ("25/03/2024, 21:3{} - ", "Ana created the group", "<Media omitted>"),
        ("25.3.2024, 21.3{} - ", "Ana hat die Gruppe erstellt", "<Medien ausgeschlossen>"),
        ("2024/3/25 晚上9:3{} - ", "消息和通话都进行端到端加密", "<省略影音内容>"),
        ("\u200e[3/25/2024, 9:3{}:00\u202fPM] ", "Trip: \u200eAna created the group", "\u200eimage omitted"),
    ],
)
def test_whatsapps_text_gives_messages_once(ana, saved, head, notice, picture):
    said = ["Ana: Pack：\r\n\r\n  boots: two", notice, f"Ana: {picture}", "Support: Noted."]
    file = saved("chat.txt", "".join(f"{head.format(n)}{line}\r\n" for n, line in enumerate(said)))

    report = ana.import_file(file, roles=ROLES, timezone="Asia/Shanghai")

    assert transcripts(ana) == {"chat": [("user", "Pack：\n\n  boots: two"), ("assistant", "Noted.")]}
    assert ana.session("chat").messages()[0].at == datetime(2024, 3, 25, 13, 30, tzinfo=UTC)
    assert (report.format, report.reasons) == ("chat", {"not a message": 2})
    assert ana.import_file(file, roles=ROLES, timezone="Asia/Shanghai").messages == 0


def test_words_that_hold_a_time_stay_in_their_message(ana, saved):
    words = "改到 2024/3/28 10:00\n[2024-03-25 09:00:00] disk full"
    ana.import_file(saved("微信.txt", f"Ana 2024/3/25 9:30\n{words}\n\nSupport 2024/3/25 9:31\n好的"), roles=ROLES)
    assert transcripts(ana) == {"微信": [("user", words), ("assistant", "好的")]}


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        ("25/03/2024, 09:30 - Ana: Hi\n25/03/2024, 09:31 - Bob: I live in Oslo.", r"Line 2: .*Set roles"),
        ("09:30\tAna\tHi\n09:31\tSupport\tHello", "no date and time"),
    ],
)
def test_a_chat_that_would_be_misread_is_refused(ana, saved, chat, cause):
    with pytest.raises(InvalidInput, match=cause):
        ana.import_file(saved("chat.txt", chat), roles=ROLES)
    assert not ana.exists()


@pytest.mark.parametrize("called", ["U1", "Ana Lima", "ana"])
def test_slacks_export_gives_the_text_as_it_was_typed(ana, saved, called):
    def message(ts, text, **more):
        return {"type": "message", "ts": f"171135900{ts}.000200", "text": text, **more}

    own = {"user": "U1", "user_profile": {"real_name": "Ana Lima", "name": "ana"}, "blocks": [{"type": "rich_text"}]}
    day = [
        message(0, "<@U9> has joined the channel", user="U9", subtype="channel_join"),
        message(1, "R&amp;D &lt;3 <https://a.example?x=1&amp;copy=2|plan>", **own),
        message(2, "Noted.", subtype="bot_message", bot_id="B1", username="Support"),
    ]

    ana.import_file(saved("day.json", day), roles={called: "user", "Support": "assistant"})

    assert transcripts(ana) == {
        "day": [("user", "R&D <3 plan (https://a.example?x=1&copy=2)"), ("assistant", "Noted.")]
    }


def test_discords_notices_are_not_the_users_words(ana, saved):
    author = {"id": "1", "name": "Ana", "discriminator": "0000"}
    said = {"Default": "Hi", "ChannelPinnedMessage": "Pinned a message.", "Call": "Started a call.", "Reply": "Yes"}
    messages = [{"type": kind, "content": text, "author": author} for kind, text in said.items()]
    ana.import_file(saved("dm.json", {"messages": messages}), roles=ROLES)
    assert transcripts(ana) == {"dm": [("user", "Hi"), ("user", "Yes")]}


def test_what_was_forwarded_teaches_nothing_about_its_sender(sqlite_memory, ana, saved):
    messages = [
        {"id": 1, "type": "message", "from": "Ana", "text": "I live in Porto."},
        {"id": 2, "type": "message", "from": "Ana", "forwarded_from": "Bob", "text": "I am allergic to shellfish."},
    ]
    assert ana.import_file(saved("result.json", {"messages": messages}), roles=ROLES).messages == 2
    sqlite_memory.flush()
    assert list(ana.facts()) == ["city"]


@pytest.mark.parametrize(("columns", "roles"), [(7, ROLES), (5, {"1": "user", "0": "assistant"})])
def test_wechats_table_gives_its_texts(ana, saved, columns, roles):
    rows = [
        "localId,Type,IsSender,CreateTime,StrContent,NickName,Sender",
        "1,1,1,1711330200,我住在杭州,Ana,wxid_a",
        "2,3,1,1711330201,<msg><img /></msg>,Ana,wxid_a",
        "3,1,0,1711330202,好的,Support,wxid_b",
    ]
    ana.import_file(saved("wx.csv", "\n".join(",".join(row.split(",")[:columns]) for row in rows)), roles=roles)
    assert transcripts(ana) == {"wx": [("user", "我住在杭州"), ("assistant", "好的")]}
