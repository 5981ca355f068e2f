"""A fact or an order ends when the user plainly says so, in whatever way, and at no other time."""

import pytest

from tiered_memory import Policy, TieredMemory
from tiered_memory.language.rules.grammar import Language, language
from tiered_memory.testing import ManualClock

ENDED_FACTS = [
    ("I live in Leeds.", "we've finally got the keys to the York house, Leeds is behind us"),
    ("I live in Leeds.", "left Leeds in March, still unpacking"),
    ("I live in Leeds.", "we're not in Leeds any more btw, it's York these days"),
    ("I live in Leeds.", "back when I lived in Leeds the buses were better"),
    ("I work at Initech.", "friday was my last day at Initech"),
    ("I work at Initech.", "got laid off from Initech, yay"),
    ("I work at Initech.", "Initech let me go last week"),
    ("I work at Initech.", "handed my badge back to Initech and started at Globex on monday"),
    ("I work at Initech.", "quit my job yesterday"),
    ("I'm a nurse.", "gave up nursing, I teach now"),
    ("I'm a nurse.", "not a nurse any more, retrained last year"),
    ("I'm vegetarian.", "started eating meat again, doctor's orders"),
    ("I'm vegetarian.", "the vegetarian thing didn't last lol"),
    ("I'm vegan.", "gave up on being vegan, missed cheese too much"),
    ("I'm vegan.", "my vegan phase is over"),
    ("I drive a Honda Civic.", "sold the Civic, on the bus now"),
    ("I drive a Honda Civic.", "traded the Honda in for a Kia"),
    ("I have a dog named Rex.", "Rex passed away on sunday"),
    ("My budget is £300.", "my sister's chipping in so we can stretch to 450 now"),
    ("My budget is $2000.", "budget got cut to 1200"),
    ("My budget is $2000.", "scratch the 2000, make it 2500"),
    ("My email is jo@old.com", "that old address bounces now, use jo@new.org"),
    ("My email is jo@old.com", "jo@old.com is dead, reach me on jo@new.org"),
    ("My phone number is 555-201-3344", "got a new number, 555-777-1020"),
    ("I love coffee.", "gone right off coffee lately"),
    ("我住在成都。", "房子退了，现在人已经在重庆安顿下来了"),
    ("我住在成都。", "上个月离开成都了，还不太习惯"),
    ("我住在成都。", "早不在成都了，现在在重庆"),
    ("我住在成都。", "成都的房子退了，搬来重庆半个月了"),
    ("我在华为工作。", "上周从华为离职了"),
    ("我在华为工作。", "华为那边已经办完手续走人了，下周去小米报到"),
    ("我在华为工作。", "被裁了，在家歇着呢"),
    ("我在华为工作。", "跳槽了，新东家是小米"),
    ("我是护士。", "护士不干了，现在开花店"),
    ("我不吃辣。", "最近练出来了，辣的也能吃了"),
    ("我吃素。", "吃素坚持不下去，又开始吃肉了"),
    ("我的预算是8000元", "预算砍到五千了"),
    ("我喜欢喝咖啡。", "咖啡戒了，胃受不了"),
    ("我养了一只猫叫团子。", "团子上周去世了"),
    ("我的手机号是13800138000", "换号了，新的是13900139000"),
]
ENDED_ORDERS = [
    (
        "Always use tabs in Python files.",
        "the tabs thing was a mistake, the linter hates it. four spaces like everyone else",
    ),
    ("From now on write commit messages in German.", "forget the German commits, the new hire can't read them"),
    ("Always answer in bullet points.", "the bullet points are getting old, just talk normally"),
    ("From now on reply in French.", "ok enough French, my head hurts"),
    ("Always end with a summary.", "you can drop the summaries"),
    ("以后回答都用表格。", "表格看腻了，正常说话就行"),
]
STILL_TRUE = [
    ("I live in Leeds.", "left Leeds at 6am to catch the flight"),
    ("I live in Leeds.", "my sister left Leeds last year"),
    ("I live in Leeds.", "what if we left Leeds?"),
    ("I live in Leeds.", "I'm not in Leeds this week"),
    ("I live in Leeds.", "I've never left Leeds"),
    ("I live in Leeds.", "finally settled in at the hotel in York"),
    ("I live in Leeds.", "the Leeds match is over"),
    ("I work at Initech.", "Initech laid off half of sales"),
    ("I work at Initech.", "I nearly quit Initech today"),
    ("I work at Initech.", "left Initech early today for the dentist"),
    ("I work at Initech.", "Tom's last day at Initech was friday"),
    ("I work at Initech.", "thinking of quitting my job"),
    ("I'm vegetarian.", "my husband started eating meat again"),
    ("I'm vegetarian.", "the vegetarian place closed"),
    ("I drive a Honda Civic.", "sold the Civic's old tyres"),
    ("I have a dog named Rex.", "Rex nearly died last year"),
    ("My budget is £300.", "the train went up to 45 now"),
    ("My email is jo@old.com", "send it to dana@corp.com instead"),
    ("Always answer in bullet points.", "drop the bullet points for this one"),
    ("Always answer in bullet points.", "don't forget the bullet points"),
    ("From now on reply in French.", "I forget the French for spoon"),
    ("我住在成都。", "明天离开成都去出差"),
    ("我住在成都。", "我姐早不在成都了"),
    ("我住在成都。", "这两天不在成都"),
    ("我在华为工作。", "同事从华为离职了"),
    ("我在华为工作。", "真想从华为离职"),
    ("我不吃辣。", "儿子现在辣的也能吃了"),
    ("我喜欢喝咖啡。", "咖啡戒不了"),
    ("以后回答都用表格。", "这个表格看不懂"),
    ("I don't eat pork.", "gave up pork for good"),
    ("I hate coffee.", "gave up coffee"),
    ("I live in New York.", "left York last week"),
    ("Never use emojis.", "sick of emojis"),
]


@pytest.fixture
def talk():
    clock = ManualClock()
    with TieredMemory(":memory:", embedder=None, worker=False, clock=clock) as memory:
        user = memory.user("ana")

        def say(text):
            clock.advance(days=1)
            user.session(str(clock())).add({"role": "user", "content": text})
            memory.flush()
            return user

        yield say


def status_after(talk, first, later):
    (fact,) = talk(first).facts().values()
    return talk(later).get(fact.id).status


@pytest.mark.parametrize(("first", "later"), ENDED_FACTS + ENDED_ORDERS)
def test_what_is_over_ends(talk, first, later):
    assert status_after(talk, first, later) == "superseded"


@pytest.mark.parametrize(("first", "later"), STILL_TRUE)
def test_what_only_sounds_like_an_ending_ends_nothing(talk, first, later):
    assert status_after(talk, first, later) == "active"


def test_the_words_that_ended_a_fact_are_sent_in_its_place(talk):
    talk("I drive a Honda Civic.")
    block = talk("traded the Honda in for a Kia").session("later").context("Book a service for my car").text
    assert "for a Kia" in block
    assert "Drives" not in block


def test_what_is_wanted_in_place_of_a_stale_order_is_always_sent(talk):
    talk("Always answer in bullet points.")
    block = (
        talk("the bullet points are getting old, just talk normally").session("later").context("Why is ice slippery?")
    )
    assert "talk normally" in block.text
    assert "Always answer" not in block.text


def test_an_ending_makes_no_note_when_notes_are_off():
    with TieredMemory(":memory:", embedder=None, worker=False, policy=Policy(note_filter=None)) as memory:
        user = memory.user("ana")
        user.session("s").add([{"role": "user", "content": text} for text in ("I live in Leeds.", "left Leeds in May")])
        memory.flush()
        assert user.facts() == {}
        assert user.memories(kind="note") == []


def test_a_restore_repeats_no_note(talk, tmp_path):
    talk("I work at Initech.")
    talk("we're going with Celery for the queue")
    user = talk("Initech let me go last week")
    user.export(tmp_path / "ana.json")
    user.restore(tmp_path / "ana.json", replace=True)
    user.flush()
    notes = [note.text for note in user.memories(kind="note")]
    assert notes == ["we're going with Celery for the queue", "Initech let me go last week"]


@pytest.mark.parametrize(
    "text",
    [
        "write me a regex for postcodes, keep it under 80 chars",
        "写个正则匹配手机号，要求不超过50个字符",
        "anything you would add to this code?",
        "just for this one, no bullet points",
    ],
)
def test_a_request_for_one_task_is_no_note(talk, text):
    assert talk(text).memories(kind="note") == []


def test_a_pattern_is_ruled_out_without_compiling_its_lists():
    rules = Language([{"grammar": language("en").grammar | {"weak_cues": "", "rewrites": []}}])
    assert not rules.may_match("I call <value=undefined> home", "I live in Porto")
    assert rules.may_match("I call <value=undefined> home", "I call Porto home")
