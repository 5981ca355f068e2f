from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import learning
from tiered_memory.language.rules import dialogue, extract
from tiered_memory.language.rules.grammar import language

AT = datetime(2024, 3, 10, 15, tzinfo=UTC)
SETS = sorted(learning.SENTENCES.glob("*.txt"))


def learned(text):
    return {finding.key: finding.value for finding in extract(text, at=AT) if not finding.ends}


@pytest.mark.parametrize("path", SETS, ids=lambda path: path.stem)
def test_plain_statements_are_learned_and_traps_are_not(path):
    score = learning.score(path)
    assert score.learned_share >= (0.99 if path.stem == "development" else 0.85), score.missed
    assert score.trapped_share <= (0.02 if path.stem == "held_out" else 0), score.trapped


@pytest.mark.parametrize("code", ["en", "zh"])
def test_every_pattern_compiles_and_fills_its_templates(code):
    rules = language(code)
    for rule in rules.rules:
        for pattern in rule.patterns:
            slots = dict.fromkeys([*rules.regex(pattern).groupindex, "value", "clause", "period"], "x")
            slots |= {name.upper(): "x" for name in slots}
            assert " ".join([rule.text, rule.key or "", *rule.relation]).format_map(slots)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hi im Ana, i live in Porto and work at Acme", {"name": "Ana", "city": "Porto", "employer": "Acme"}),
        ("I'm allergic to fish but not to shellfish", {"allergy:fish": "fish"}),
        ("I don't live in Milan anymore, I live in Turin", {"city": "Turin"}),
        ("My name is Robert, but call me Bob", {"name": "Robert", "nickname": "Bob"}),
        ("I hate hot, humid climates", {"likes:hot_humid_climates": False}),
        ("My sister lives in Rome and works at Initech", {None: "Rome"}),
        ("我住在杭州，我对花生过敏。", {"city": "杭州", "allergy:peanuts": "花生"}),
        ("我姐姐住在北京，在百度工作", {None: "北京"}),
    ],
)
def test_a_sentence_teaches_what_it_says_and_no_more(text, expected):
    assert learned(text) == expected


def test_keys_are_the_same_in_every_language_and_script():
    assert learned("I'm allergic to shrimp").keys() == learned("我对虾过敏").keys() == learned("我對蝦過敏").keys()


def test_traditional_chinese_stays_traditional():
    assert [finding.text for finding in extract("我對蝦過敏，我喜歡看電影", at=AT)] == ["對蝦過敏", "喜歡看電影"]


def test_yesterday_is_the_day_before_in_the_users_zone():
    (event,) = extract("I ran a marathon yesterday", at=datetime(2024, 3, 10, 0, 30, tzinfo=ZoneInfo("Asia/Shanghai")))
    assert event.at.date() == event.at.astimezone(UTC).date() == datetime(2024, 3, 9).date()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No, I meant Graz.", dialogue.Correction("Graz")),
        ("Sorry, I meant Graz, not Linz", dialogue.Correction("Graz", "Linz")),
        ("That's wrong.", dialogue.Correction()),
        ("不对，是蘇州", dialogue.Correction("蘇州")),
        ("说错了，不是杭州，是苏州", dialogue.Correction("苏州", "杭州")),
        ("No thanks", None),
        ("I mean, it is fine", None),
    ],
)
def test_corrections_are_recognised(text, expected):
    assert dialogue.correction(text) == expected


WORDS = sorted({word for path in SETS for _, text in learning.labelled(path) for word in text.split()})


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=12).map(" ".join))
def test_any_text_gives_well_formed_findings(text):
    for finding in extract(text, at=AT):
        assert finding.text.strip()
        assert finding.key is None or not finding.key.endswith(":")
