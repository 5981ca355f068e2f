"""What a query is taken to mean beyond its keywords: names, days, framing, a second step and standing instructions."""

import pytest

from tiered_memory import Policy


@pytest.fixture
def memory(open_store):
    return open_store(":memory:", embedder=None, policy=Policy(learn=False))


def texts(user, question, k=10):
    return [hit.text for hit in user.recall(question, k=k, kinds=["message"])]


@pytest.mark.parametrize(
    ("name", "other", "question"),
    [("Ana Silva", "Ben Baker", "Which bicycle does Silva ride?"), ("张伟明", "李秀英", "伟明的 bicycle 是什么颜色？")],
)
def test_a_speakers_second_name_counts_as_theirs(memory, say, name, other, question):
    say(memory, (name, "My bicycle is green"), session="a")
    user = say(memory, (other, "My bicycle is black"), session="b")
    assert texts(user, question)[0] == "My bicycle is green"


def test_a_second_name_in_lower_case_is_a_word(memory, say):
    say(memory, ("Ben Baker", "The train was late"), session="a")
    user = say(memory, ("Ana Silva", "The baker was late"), session="b")
    assert texts(user, "Why was the baker late?")[0] == "The baker was late"


@pytest.mark.parametrize(
    ("told", "other", "question"),
    [
        ("I sold the piano three weeks ago", "I sold the sofa", "What did I sell in December 2024?"),
        ("我前天卖了钢琴", "我卖了沙发", "1月4日我卖了什么？"),
    ],
)
def test_a_message_is_found_by_the_day_that_it_tells_of(memory, say, told, other, question):
    say(memory, told, session="a")
    user = say(memory, other, session="b")
    best, second = user.recall(question, kinds=["message"])
    assert best.text == told
    assert best.why["time"] - second.why["time"] > 0.2


@pytest.mark.parametrize(
    ("talk", "subject", "question"),
    [
        ("Summarise the previous conversations", "The roof leaks", "Summarise our previous conversations on the roof"),
        ("总结一下刚才的对话", "屋顶漏水", "总结一下我们的对话里屋顶的事"),
    ],
)
def test_the_framing_of_a_question_is_not_searched_for(memory, say, talk, subject, question):
    say(memory, subject, session="a")
    assert texts(say(memory, talk, session="b"), question) == [subject]


def test_what_leads_up_to_a_question_counts_for_less(memory, say):
    say(memory, "The kayak is in the shed", session="a")
    user = say(memory, "The ladder is in the attic", session="b")
    assert "kayak" in texts(user, "I fell off a ladder. Where is my kayak?")[0]


@pytest.mark.parametrize(
    ("first_step", "second_step", "other", "question"),
    [
        ("Ines plays cello", "Ines lives in Graz", "Friend{} lives in Lyon", "Where does my cello player live?"),
        ("表妹喜欢书法", "表妹住在成都", "{}号朋友住在青岛", "喜欢书法的那个人住在哪里？"),
    ],
)
def test_a_rare_word_leads_from_one_statement_to_the_next(memory, say, first_step, second_step, other, question):
    for text in [second_step, first_step, *map(other.format, range(12))]:
        user = say(memory, text, session=text)
    assert texts(user, question, k=2) == [first_step, second_step]


@pytest.mark.parametrize(
    ("instruction", "unrelated", "talk", "request_"),
    [
        (
            "Always include the tax when I ask about a price",
            "Never use emoji",
            "Price list {} of the garden furniture range",
            "Work out my price list for the garden furniture range",
        ),
        ("以后我问价格时请写上税", "以后请不要用表情", "花园家具的价格清单第{}版", "帮我做花园家具的价格清单"),
    ],
)
def test_the_standing_instruction_that_fits_keeps_a_place(memory, say, instruction, unrelated, talk, request_):
    for text in [instruction, unrelated, *map(talk.format, range(15))]:
        user = say(memory, text, session=text)
    hits = user.recall(request_, k=10, kinds=["message"])
    assert (len(hits), hits[-1].text) == (10, instruction)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert instruction not in texts(user, request_, k=1)

    context = user.session("now").context(request_)
    assert instruction in context.text
    assert unrelated not in context.text
    assert len(context.hits) <= 5
