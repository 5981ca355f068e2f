"""An order or a sum that the user has changed is not left standing alone."""

import pytest

EUROS = "From now on give me all prices in euros"
TRIP = "My budget for the trip is 2400 euros."


def active(chat, kind):
    return [each.text for each in chat.user.memories(kind=kind, status="active")]


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        (EUROS, "From now on give me all prices in pounds", "pounds"),
        (EUROS, "actually go back to pounds for prices", "pounds"),
        (EUROS, "prices in dollars from now on please", "dollars"),
        ("Always use npm", "ok pnpm from now on", "pnpm"),
        ("以后价格都用美元", "以后价格都用人民币", "人民币"),
        ("以后价格都用美元", "价格以后按欧元算", "欧元"),
        ("以后回答简短点，别啰嗦", "以后还是说详细点吧，太短看不懂", "详细"),
        ("use miles always", "km from now on", "km"),
        ("以后周报都用英文写", "周报改中文吧", "中文"),
    ],
)
def test_an_order_for_another_alternative_takes_the_place_of_the_first(chat, old, new, word):
    chat.say(old)
    chat.say(new, session="t")

    (order,) = active(chat, "instruction")
    assert word in order


@pytest.mark.parametrize(
    "later",
    [
        "From now on give me weights in pounds",
        "For the Tokyo trip, always give prices in yen",
        "I'm getting paid in dollars from now on",
        "Our supplier quotes prices in pounds from now on",
        "From now on give foreign clients prices in dollars",
        "Should prices be in pounds from now on?",
    ],
)
def test_another_use_of_the_alternative_ends_nothing(chat, later):
    chat.say(EUROS)
    chat.say(later, session="t")

    assert "Give me all prices in euros" in active(chat, "instruction")


@pytest.mark.parametrize("ending", ["no need to cc Priya any more, she's left", "Stop cc'ing Priya."])
def test_the_words_that_end_an_order_are_kept(chat, ending):
    chat.say("Whenever you draft an email to a supplier, cc Priya.")
    chat.say(ending, session="t")

    assert active(chat, "instruction") == []
    assert active(chat, "note") == [ending]


@pytest.mark.parametrize(
    ("first", "later", "key"),
    [
        (TRIP, "trip budget got cut to 1800", "budget:trip"),
        (TRIP, "the budget for the trip went down to 1800", "budget:trip"),
        ("这次旅行预算8000", "旅行预算砍到1800了", "budget:旅行"),
    ],
)
def test_a_change_that_names_the_purpose_replaces_that_budget_alone(chat, first, later, key):
    chat.say("I've budgeted $60 for a cake")
    chat.say(first)
    chat.say(later, session="t")

    assert chat.values() == {"budget:cake": "$60", key: "1800"}
    assert active(chat, "note") == []


@pytest.mark.parametrize(("first", "later"), [(TRIP, "budget got cut to 1800"), ("这次旅行预算8000", "预算砍到1800了")])
def test_a_change_that_names_no_purpose_is_sent_with_the_budget(chat, first, later):
    chat.say(first)
    chat.say(later, session="t")

    assert "1800" not in chat.values().values()
    assert active(chat, "note") == [later]
    assert later in chat.user.session("new").context("Book something for the trip 旅行").text


@pytest.mark.parametrize(
    ("said", "learned"),
    [
        ("I was diagnosed with lupus last spring and I take hydroxychloroquine", {"health:lupus": "lupus"}),
        ("I got diagnosed with multiple sclerosis.", {"health:multiple_sclerosis": "multiple sclerosis"}),
        ("I was diagnosed with the flu", {}),
        ("I was diagnosed with it years ago", {}),
        ("My neighbour was diagnosed with lupus", {}),
    ],
)
def test_a_diagnosis_needs_no_list_of_illnesses(chat, said, learned):
    chat.say(said)

    assert chat.values() == learned


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("My monthly grocery budget is 300 euros", "Monthly budget for grocery is 300 euros"),
        ("每个月买菜预算3000块", "每个月菜的预算是3000块"),
        ("每月预算3000块", "每月预算是3000块"),
    ],
)
def test_a_budget_keeps_its_period(chat, said, text):
    chat.say(said)

    assert active(chat, "fact") == [text]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("以后报价都用人民币", "以后给国外客户报价都用美元"),
        ("Always use tabs for indentation", "Python wants spaces, not tabs"),
        ("推广预算是8000元", "推广预算提到1万的事没批"),
        ("我的预算是5000元", "我朋友想买车，预算是10万"),
        ("Kitchen refit is starting. My budget is £12000", "Need a gift for Tom. My budget is £50"),
        ("店里要装修，预算是10万", "想给妈妈买个礼物，预算是300元"),
        ("我住在成都", "我昨天离开成都了，去重庆进货"),
        ("I live in Leeds", "I left Leeds yesterday for a conference"),
    ],
)
def test_words_about_another_case_end_nothing(chat, first, later):
    chat.say(first)
    (known,) = chat.learned()
    chat.say(later, session="t")

    assert known.id in [each.id for each in chat.learned(status="active")]


def test_a_second_budget_with_a_purpose_of_its_own_is_kept_in_the_users_words(chat):
    chat.say("My budget is £12000")
    chat.say("Need a gift for Tom. My budget is £50", session="t")

    assert "gift for Tom. My budget is £50" in chat.user.session("new").context("What is my budget?").text


@pytest.mark.parametrize("said", ["我朋友想买车，预算是10万", "My friend wants a car, the budget is 10000"])
def test_a_friends_budget_is_not_the_users(chat, said):
    chat.say(said)

    assert chat.values() == {}
