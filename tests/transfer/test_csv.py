"""CSV as people and spreadsheets save it, with its encodings and its dates."""

from datetime import datetime

import pytest

from tests.support.chat import texts
from tests.transfer.helpers import transcripts
from tiered_memory import InvalidInput

HEADER = "session,time,role,content\n"
ROWS = ['s,2024-03-05 09:30,user,"我住在杭州, ""西湖""\n旁边"\n', "s,2024-03-25 21:05,assistant,好的\n"]
CLEAN = HEADER + "".join(ROWS)
SAVED_OTHERWISE = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("; ", ", "),
    "tabs": CLEAN.replace(",", "\t").replace("\t ", ", "),
    "title": 'Support log, "March\n,,,\n' + CLEAN,
    "case": CLEAN.replace(HEADER, "Session ID, Created At, ROLE, Text\n").replace("user", " User"),
    "chinese": CLEAN.replace(HEADER, "会话,时间,角色,内容\n").replace("user", "用户").replace("assistant", "客服"),
    "empty rows": f"\n{HEADER},,,\n{ROWS[0]}\n{HEADER}{ROWS[1]}\n\n",
    "day first": CLEAN.replace("2024-03-05", "05/03/2024").replace("2024-03-25", "25/03/2024"),
    "month first": CLEAN.replace("2024-03-05", "3/5/24").replace("2024-03-25 21:05", "3/25/24 9:05 PM"),
    "date apart": CLEAN.replace(",time", ",date,time").replace("5 09", "5,09").replace("5 21", "5,21"),
    "newest first": HEADER + ROWS[1] + ROWS[0],
}


@pytest.mark.parametrize("way", SAVED_OTHERWISE)
def test_a_file_saved_otherwise_gives_the_same_as_the_clean_one(sqlite_memory, ana, saved, way):
    bea = sqlite_memory.user("bea")
    ana.import_file(saved("clean.csv", CLEAN))
    bea.import_file(saved("other.csv", SAVED_OTHERWISE[way]))

    assert bea.session("s").messages() == ana.session("s").messages()
    assert texts(bea.session("s").messages()) == ['我住在杭州, "西湖"\n旁边', "好的"]


@pytest.mark.parametrize(("text", "encoding"), [("Zürich, São João – “ótimo”", "cp1252"), ("我对花生过敏", "gbk")])
def test_an_encoding_is_told_even_far_into_the_file(ana, saved, text, encoding):
    ana.import_file(saved("log.csv", f'role,content\nuser,{"x" * 200_000}\nuser,"{text}"'.encode(encoding)))
    assert ana.session("log").messages()[1].text == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("我對花生過敏，請記住", "big5"),
        ("東京に住んでいます", "shift_jis"),
        ("저는 서울에 살고 있습니다", "euc_kr"),
        ("Я живу в Москве", "cp1251"),
        ("Mieszkam w Łodzi", "cp1250"),
        ("Bydlím v Brně", "cp1250"),
    ],
)
def test_other_scripts_are_read_in_their_usual_encodings(ana, saved, text, encoding):
    ana.import_file(saved("log.csv", f"role,content\nuser,{text}\n".encode(encoding)))
    assert texts(ana.session("log").messages()) == [text]


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-25T14:05:00Z",
        "2024-03-25 22:05:00 +0800",
        "2024-03-25 14:05:00.000 UTC",
        "2024/3/25 14:05",
        "25.03.2024, 14:05 Uhr",
        "March 25th, 2024 at 2:05 p.m.",
        "25-Mar-24 14:05",
        "Mon, 25 Mar 2024 10:05:00 EDT",
        "Mon Mar 25 15:05:00 2024 +0100",
        "Mon Mar 25 2024 22:05:00 GMT+0800 (China Standard Time)",
        "2024年3月25日 星期一 下午2:05",
        "２０２４年３月２５日14点05分",
        "20240325140500",
        "1711375500",
        "1711375500000",
        "45376.586805556",
    ],
)
def test_a_time_is_read_however_it_is_spelled(ana, saved, spelling):
    ana.import_file(saved("log.csv", f'time,role,content\n"{spelling}",user,hi'))
    assert ana.session("log").messages()[0].at == datetime.fromisoformat("2024-03-25T14:05:00Z")


def test_an_ambiguous_date_is_asked_about(ana, saved):
    file = saved("log.csv", "time,role,content\n01/01/2024,user,a\n01/02/2024,user,b")
    with pytest.raises(InvalidInput, match=r"Line 3: .*date_order to 'dmy' or 'mdy'"):
        ana.import_file(file)
    ana.import_file(file, date_order="dmy", timezone="Asia/Shanghai")
    assert ana.session("log").messages()[1].at == datetime.fromisoformat("2024-02-01T00:00+08:00")


def test_speakers_are_given_roles_and_other_columns_become_metadata(ana, saved):
    file = saved("log.csv", "Speaker,Message,Channel\nAna,hi,web\nSupport,hello,")
    with pytest.raises(InvalidInput, match=r"Line 2: .*set roles"):
        ana.import_file(file)

    ana.import_file(file, roles={"ana": "user", "Support": "assistant"}, session="s")

    found = [(each.role, each.name, each.metadata) for each in ana.session("s").messages()]
    assert found == [("user", "Ana", {"channel": "web"}), ("assistant", "Support", {})]


def test_a_row_may_hold_a_question_and_its_answer(ana, saved):
    ana.import_file(saved("log.csv", "question,answer\nhi,hello\nanyone?,"))
    assert transcripts(ana) == {"log": [("user", "hi"), ("assistant", "hello"), ("user", "anyone?")]}


def test_rows_of_pairs_that_run_newest_first_keep_each_answer_after_its_question(ana, saved):
    rows = [f"{1710000000 + n},q{n},a{n}" for n in reversed(range(300))]
    ana.import_file(saved("log.csv", "\n".join(["time,question,answer", "1720000000,last,", *rows])))
    assert texts(ana.session("log").messages()) == [*(f"{side}{n}" for n in range(300) for side in "qa"), "last"]


BROKEN = [
    ("user,hello\n", "Line 1: no header"),
    ("role,content,Content\nuser,a,b", "Line 1: two columns"),
    ('role,content\nuser,"a\nb"\nuser,one, two', "Line 4: the header has 2 cells, but this row has 3"),
    ("role,content\nuser,a\nuse", "Line 3: the header has 2 cells, but this row has 1"),
    ('role,content\nuser,"open\nuser,b\n', "Line 2: a quote is not closed"),
    ('role,content\nuser,"open\nuser,"b"\n', "Line 2: a quote is not closed"),
    ("time,role,content\n25/03/2024,user,a\n03/25/2024,user,b", "Line 3: its date does not fit"),
    ("time,role,content\n2024-02-30,user,a", "Line 2: its time cannot be read"),
    ("time,role,content\n09:30,user,a", "Line 2: its time cannot be read"),
    ("time,role,content\n1.71E+09,user,a", "Line 2: its time cannot be read"),
    ("time,role,content\n2024-03-25 09:30 CST,user,a", "Line 2: its time zone is ambiguous"),
    ("role,content\nuser,我住在杭州\nuser,".encode() + b"\xff\n", "Line 3: it is damaged"),
]


@pytest.mark.parametrize(("content", "cause"), BROKEN)
def test_a_broken_file_names_line_and_cause(ana, saved, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        ana.import_file(saved("log.csv", content))
    assert ana.sessions() == []
