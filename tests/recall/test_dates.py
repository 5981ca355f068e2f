from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiered_memory.language.dates import find_periods

NOW = datetime(2024, 3, 13, 15, tzinfo=UTC)  # a Wednesday


def read(text, prefer="past"):
    return [(f"{p.start:%Y-%m-%d}", (p.end - p.start).days) for p in find_periods(text, NOW, prefer=prefer)]


@pytest.mark.parametrize(
    ("texts", "start", "days"),
    [
        (["I ran yesterday", "last night", "昨天跑步", "昨晚"], "2024-03-12", 1),
        (["the day before yesterday", "2 days ago", "前天", "两天前"], "2024-03-11", 1),
        (["the day after tomorrow", "in two days", "next Friday", "后天", "这周五"], "2024-03-15", 1),
        (["3 weeks ago", "three weeks back", "三周前", "3个星期以前"], "2024-02-19", 7),
        (["last week", "上周", "上个星期", "上周一直在忙"], "2024-03-04", 7),
        (["last Wednesday", "Wednesday last week", "last week on Wednesday", "上周三", "上礼拜三"], "2024-03-06", 1),
        (["last weekend", "上周末", "上个周末"], "2024-03-09", 2),
        (
            ["in May 2023", "May, 2023", "in May", "last May", "May last year", "2023年5月", "去年五月"],
            "2023-05-01",
            31,
        ),
        (["the last week of May 2023", "in may", "五月份"], "2023-05-01", 31),
        (["on 7 May, 2023", "May 7th", "Sunday, May 7, 2023", "the 7th of may", "2023-05-07T10:00"], "2023-05-07", 1),
        (["5月7日", "五月七号", "二〇二三年五月七日", "在2023-05-07那天", "2023 年 5 月 7 日"], "2023-05-07", 1),
        (["25/12/2023", "12/25/2023", "Dec. 25", "十二月二十五日"], "2023-12-25", 1),
        (["last year", "in 2023", "a year ago", "去年", "2023年"], "2023-01-01", 365),
        (["next month", "in a month", "下个月", "一个月后"], "2024-04-01", 30),
        (["last summer", "the summer of 2023", "去年夏天"], "2023-06-01", 92),
        (["a few days ago", "几天前"], "2024-03-08", 4),
        (["in the past 3 days", "最近三天"], "2024-03-10", 4),
        (["Feb 29", "上个月29号"], "2024-02-29", 1),
    ],
)
def test_each_way_to_name_a_period_gives_that_period(texts, start, days):
    assert {text: read(text) for text in texts} == {text: [(start, days)] for text in texts}


@pytest.mark.parametrize(
    ("text", "past", "future"),
    [
        ("by Monday", "2024-03-11", "2024-03-18"),
        ("周一", "2024-03-11", "2024-03-18"),
        ("5月4日", "2023-05-04", "2024-05-04"),
        ("in March", "2024-03-01", "2024-03-01"),
        ("last Monday", "2024-03-11", "2024-03-11"),
    ],
)
def test_the_preference_settles_only_what_the_words_leave_open(text, past, future):
    assert (read(text)[0][0], read(text, "future")[0][0]) == (past, future)


@pytest.mark.parametrize(
    "text",
    [
        "May I ask? This may help, and version 7 may break. We march 5 miles.",
        "order 2023, A-2023-05-07, #2023-05-07, 2023-05-07-118, v2023.5.7, 1.13.2023.4",
        "Write it in 2000 words",
        "every Friday, on Mondays",
        "5/7/2023",
        "2023-13-45, 13月",
        "我以前天天跑步，然后天气冷了，目前年薪不高，一周三次，每周五，看一下周围",
    ],
)
def test_lookalikes_are_not_dates(text):
    assert read(text) == []


def test_days_are_those_of_the_users_zone():
    shanghai = datetime(2024, 3, 13, 20, tzinfo=UTC).astimezone(ZoneInfo("Asia/Shanghai"))
    (period,) = find_periods("What did I do yesterday?", shanghai)
    assert period.start == datetime(2024, 3, 12, 16, tzinfo=UTC)
    assert period.end - period.start == timedelta(1)
    assert (period.span, period.grain) == ((14, 23), "day")


PIECES = ["last", "next", "in", "May", "7", "31", "999", "2023", "years", "ago", "Friday", "week", "of", ",", "-"]
PIECES += "上下周三十月日年前个几İſ٣ "


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10), st.sampled_from(["", " "]))
def test_periods_are_never_empty_and_never_share_words(pieces, gap):
    periods = find_periods(gap.join(pieces), NOW)
    edges = [edge for period in periods for edge in period.span]
    assert edges == sorted(edges)
    assert all(period.start < period.end for period in periods)
