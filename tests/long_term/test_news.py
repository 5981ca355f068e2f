"""A change that no rule is sure of still travels with what it puts in doubt."""

import pytest

from tiered_memory import Policy


@pytest.fixture
def told(open_store, clock):
    """The filter finds nothing, so that every note here is owed to what was known before."""

    def tell(*texts):
        memory = open_store(":memory:", embedder=None, policy=Policy(note_filter=lambda text: {}))
        for text in texts:
            memory.user("ana").session(text).add({"role": "user", "content": text})
            assert memory.flush()
            clock.advance(days=2)
        return memory.user("ana")

    return tell


@pytest.mark.parametrize(
    ("first", "later", "question", "old"),
    [
        ("I live in Leeds", "we've moved! now at 3 Mill Lane", "What is due on Friday?", "Leeds"),
        ("我住在杭州", "我们搬家了，新小区门口有快递柜", "这周五有什么要送的", "杭州"),
        ("我住在杭州", "终于搬完家了，海鲜真便宜", "附近有什么公园", "杭州"),
        ("I work at Siemens", "first week in the new job, exhausted", "Plan a quick dinner", "Siemens"),
        ("My phone number is 07700 900123", "the number i gave was wrong, its ...321", "Which phone?", "900123"),
        ("From now on, add a salmon box every Friday.", "Please cancel the salmon.", "What is due?", "every Friday"),
        ("以后每周五给我送一箱牛奶", "牛奶停了吧", "照老样子下单", "每周五"),
    ],
)
def test_it_is_sent_with_the_memory_and_retires_nothing(told, first, later, question, old):
    ana = told(first, later)

    block = ana.session("now").context(question).text

    assert old in block
    assert later in block
    assert [note.text for note in ana.memories(kind="note")] == [later]
    assert any(old in fact.text for fact in ana.facts().values())


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("I like jazz", "we've moved! now at 3 Mill Lane"),
        ("I live in Leeds", "I moved to York"),
        ("I live in Leeds", "We moved the meeting to noon"),
        ("I live in Leeds", "Hard week, but we are moving ahead"),
        ("I live in Leeds", "What would it cost if we moved?"),
        ("I live in Leeds", 'Translate "we moved last year"'),
        ("From now on, add a salmon box every Friday.", "Stop the music"),
        ("From now on, add a salmon box every Friday.", "How do I cancel the salmon?"),
        ("From now on, add a salmon box every Friday.", "Don't cancel the salmon"),
        ("以后每周五给我送一箱牛奶", "牛奶别取消"),
    ],
)
def test_no_note_is_made_where_nothing_is_left_in_doubt(told, first, later):
    assert told(first, later).memories(kind="note") == []


@pytest.mark.parametrize(
    ("first", "later", "question"),
    [
        ("order the salmon from Ocado every thursday", "cancel the salmon", "Do the Ocado order"),
        ("每周一帮我订一箱光明鲜奶", "牛奶别订了，喝不完", "周一帮我订光明的什么？"),
    ],
)
def test_a_cancellation_comes_with_an_order_that_is_only_a_message(told, first, later, question):
    block = told(first, later).session("now").context(question).text

    assert first in block and later in block
