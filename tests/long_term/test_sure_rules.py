"""What real talk must not do to the profile, and what it must take back. The sentences are model-written."""

from datetime import UTC, datetime

import pytest

from tiered_memory import TieredMemory
from tiered_memory.language.rules import extract

AT = datetime(2024, 3, 10, 15, tzinfo=UTC)


@pytest.fixture(scope="module")
def tell():
    """The active memories of a new user who says these things. One store serves all: only the reading is tested."""
    with TieredMemory(":memory:", embedder=None, worker=False) as memory:

        def tell(*texts):
            user = memory.user(repr(texts)[:200])
            user.session("s").add([{"role": "user", "content": text} for text in texts])
            memory.flush()
            return [each.text for each in user.memories(status="active") if each.kind not in ("note", "summary")]

        yield tell


@pytest.mark.parametrize(
    ("known", "said"),
    [
        ("I live in Cork", "I moved to Accounting"),
        ("I live in Cork", "We moved to Slack"),
        ("I live in Cork", "I moved to Falcon last month"),
        ("I live in Cork", "I just moved to Plan B"),
        ("I live in Cork", "the cost of living in Oslo scares me"),
        ("I live in Cork", "Living in Tokyo must be expensive"),
        ("I live in Cork", "I'm in Berlin for a conference"),
        ("I live in Cork", "I live in Excel these days"),
        ("I live in Cork", "I live in fear of Mondays"),
        ("I live in Cork", "We rent a house in Nice every summer"),
        ("I live in Cork", "I live in Ireland"),
        ("I live in Cork", "I moved to London Office"),
        ("I live in Cork", "I'm based in Finance"),
        ("I live in Cork", "I live in Discord"),
        ("I'm a nurse", "Working as a barista must be tiring for you"),
        ("I'm a nurse", "Being a pilot sounds fun"),
        ("I'm a nurse", "As a lawyer, review this contract"),
        ("I'm a nurse", "I teach my kids chess"),
        ("I'm a nurse", "I'm a terrible cook"),
        ("I work at Acme", "I joined Toastmasters"),
        ("I work at Acme", "I work at night"),
        ("My name is Ana", "I'm Stoked"),
        ("我住在杭州", "我搬到三楼了"),
        ("我住在杭州", "我搬到市场部了"),
        ("我住在杭州", "在北京生活压力好大"),
        ("我住在杭州", "我在上海住了两晚"),
        ("我是护士", "当程序员一定很累吧"),
    ],
)
def test_a_value_is_not_replaced_by_talk_of_something_else(tell, known, said):
    assert tell(known, said) == tell(known) != []


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (["I live in Cork", "I moved to Oslo"], ["Lives in Oslo"]),
        (["I live in Cork", "I live in Ennis now"], ["Lives in Ennis"]),
        (["我住在杭州", "我搬到苏州了"], ["住在苏州"]),
        (
            ["My budget for the roof is $9,000", "I've budgeted $60 for a cake"],
            ["Budget for roof is $9,000", "Budget for cake is $60"],
        ),
        (
            ["We have a budget of $9,000 for the roof", "My budget is $60 for a cake"],
            ["Budget for roof is $9,000", "Budget for cake is $60"],
        ),
        (["装修预算是20万", "我准备了300块买蛋糕"], ["装修的预算是20万", "蛋糕的预算是300块"]),
        (["I love eating ramen", "I hate ramen now"], ["Dislikes ramen"]),
        (["I love ramen", "I hate eating ramen now"], ["Dislikes eating ramen"]),
        (["I love playing tennis", "I don't like tennis anymore"], ["Dislikes tennis"]),
        (["I hate mushrooms", "I love mushroom now"], ["Likes mushroom"]),
        (["I love eating ramen", "I used to love ramen"], []),
        (["My favourite food is ramen", "I hate ramen now"], ["Dislikes ramen"]),
        (["I love football", "I hate watching football"], ["Likes football", "Dislikes watching football"]),
        (["我喜欢吃拉面", "我现在讨厌拉面"], ["不喜欢拉面"]),
        (["我喜欢打网球", "我不喜欢网球了"], ["不喜欢网球"]),
        (["My favorite band is Blur", "my new favourite band is Wet Leg"], ["Favorite band is Wet Leg"]),
        (["My favourite film is Heat", "Alien is my new favorite movie"], ["Favorite movie is Alien"]),
    ],
)
def test_a_value_gives_way_to_a_clear_statement_about_the_same_thing(tell, said, expected):
    assert tell(*said) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("I need to cut some costs, like paying for cable", []),
        ("I do chores, like washing up and cooking", []),
        ("I like how you put that", []),
        ("I love that idea", []),
        ("我知道他爱运动，喜欢打球", []),
        ("今天我去了一家咖啡店", []),
        ("昨天我碰到了一点问题", []),
        ("**Hotel:**\nName: Seaview\nAddress: 4 Quay Street, Galway", []),
        ("not a big fan of jazz", ["Dislikes jazz"]),
        ("I'm not a huge fan of opera", ["Dislikes opera"]),
        ("never been a big fan of sushi", ["Dislikes sushi"]),
        ("big fan of jazz", ["Likes jazz"]),
        ("I love Pride and Prejudice", ["Likes Pride and Prejudice"]),
        ("I love fish and chips", ["Likes fish and chips"]),
        ("我喜欢战争与和平这本书", ["喜欢战争与和平"]),
        ("我喜欢《傲慢与偏见》", ["喜欢《傲慢与偏见》"]),
        ("我喜欢猫和老鼠这部动画", ["喜欢猫和老鼠"]),
        ("咱们用的是go1.22 别给我写python", ["使用go"]),
        ("我们用Java不用Python", ["使用Java"]),
        ("We use Go, not Python", ["Uses Go"]),
        ("We use Go so don't write Python", ["Uses Go"]),
        ("俺家娃对牛奶过敏", ["娃对牛奶过敏"]),
        ("and use pnpm in this repo", ["Use pnpm in this repo"]),
        ("never push to main", ["Never push to main"]),
    ],
)
def test_a_value_is_whole_and_is_what_was_meant(said, expected):
    assert [finding.text for finding in extract(said, at=AT) if not finding.ends] == expected


@pytest.mark.parametrize(
    ("order", "said", "left"),
    [
        ("Always use tabs", "spaces, not tabs", ["spaces, not tabs"]),
        ("Always use tabs", "From now on use spaces, not tabs", ["Use spaces, not tabs"]),
        ("Always use tabs", "From now on, indent with spaces", ["Indent with spaces"]),
        ("Always use npm", "Use pnpm instead of npm.", ["Use pnpm instead of npm"]),
        ("Always use emojis", "Never use emojis", ["Never use emojis"]),
        ("Always keep your answers short", "From now on give detailed answers", ["Give detailed answers"]),
        ("Always send reports to Bob", "Send reports to Ann instead", ["Send reports to Ann instead"]),
        ("Always end with a summary", "You don't need to add a summary anymore", []),
        ("Always answer in bullet points", "ok enough with the bullet points", []),
        ("Never use emojis", "Emojis are fine again", []),
        ("Never use emojis", "Forget the emoji rule", []),
        ("Always cite sources", "Scrap that rule", []),
        ("From now on, answer in French", "Stop answering in French", []),
        ("From now on, answer in French", "Go back to English", ["Always answer in English"]),
        ("以后报表都发给老王", "报表不用发老王了 改发小李", ["报表不用发老王了 改发小李"]),
        ("以後報表都發給老王", "報表不用發老王了，改發小李", ["報表不用發老王了，改發小李"]),
        ("以后报表都发给老王", "以后报表改发小李", ["报表改发小李"]),
        ("以后回答都带上例子", "不用带例子了", []),
        ("以后别用表情", "现在可以用表情了", []),
        ("以后回答都要简短", "以后回答详细一点", ["回答详细一点"]),
    ],
)
def test_an_instruction_ends_when_it_is_taken_back(tell, order, said, left):
    assert tell(order) != []
    assert tell(order, said) == left


@pytest.mark.parametrize(
    ("order", "said"),
    [
        ("Always use tabs", "Use spaces, not tabs, in this file"),
        ("Always use tabs", "Should I use spaces instead of tabs?"),
        ("Always use tabs", "From now on use spaces in YAML files"),
        ("Always use tabs", 'My colleague wrote "spaces, not tabs"'),
        ("Always use tabs", "If it breaks, use spaces instead of tabs"),
        ("Always use metric units", "Stop the timer"),
        ("Never use emojis", "Stop using emojis"),
        ("Always cite sources", "Always keep your answers short"),
        ("Always send reports to Bob", "Send invoices to Ann instead"),
        ("以后报表都发给老王", "发票不用发老王了"),
        ("以后报表都发给老王", "这次报表不用发老王了"),
        ("以后报表都发给老王", "以后合同都发给小李"),
        ("以后别用表情", "别再用表情了"),
        ("以后报表都发给老王", "别再忘了把报表发给老王"),
        ("以后报表都发给老王", "别再不发报表给老王了"),
        ("Always cite sources", "Stop forgetting to cite sources"),
        ("Always cite your sources", "Don't skip citing sources anymore"),
    ],
)
def test_an_instruction_outlives_what_does_not_take_it_back(tell, order, said):
    assert tell(order)[0] in tell(order, said)


def test_an_ended_instruction_leaves_the_block_and_returns_if_the_ending_is_forgotten(chat):
    chat.user.remember("Always answer in bullet points", kind="instruction")
    ending = chat.say("You don't need to use bullet points anymore")
    assert "Always answer in bullet" not in chat.user.session("new").context("Plan my week").text

    chat.user.session("s").forget(ending.id)

    assert "Always answer in bullet" in chat.user.session("new").context("Plan my week").text


@pytest.mark.parametrize("key", [None, "format"])
def test_a_pinned_instruction_ends_only_on_the_users_word(chat, key):
    order = chat.user.remember("Always answer in bullet points", kind="instruction", key=key, pinned=True)
    chat.say("You don't need to use bullet points anymore")
    assert chat.user.get(order.id).status == "active"

    chat.user.resolve(chat.user.pending()[0].id, accept=True)

    assert chat.user.get(order.id).status == "superseded"


def test_a_guest_cannot_end_the_users_instruction(chat):
    chat.say("Always use tabs", name="ana")
    chat.say("spaces, not tabs", name="bo")

    assert [memory.text for memory in chat.learned(kind="instruction", status="active")] == ["Always use tabs"]


@pytest.mark.parametrize(
    ("at", "zone", "due"),
    [
        ("2026-08-03T21:00-07:00", None, "2026-08-04"),
        ("2026-08-04T01:00+08:00", None, "2026-08-05"),
        ("2026-08-03T21:00-07:00", "Europe/Paris", "2026-08-05"),
    ],
)
def test_tomorrow_is_counted_from_the_messages_own_offset_if_no_zone_is_set(open_memory, tmp_path, at, zone, due):
    memory = open_memory()
    ana = memory.user("ana", timezone=zone)
    (message,) = ana.session("s").add({"role": "user", "content": "My flight is tomorrow", "at": at})
    ana.export(tmp_path / "ana.jsonl")
    memory.user("copy").restore(tmp_path / "ana.jsonl")
    memory.flush()

    assert message.at.isoformat() == datetime.fromisoformat(at).astimezone(UTC).isoformat()
    for user in (ana, memory.user("copy")):
        assert [event.text for event in user.memories(kind="event")] == [f"My flight is tomorrow ({due})"]


@pytest.mark.parametrize(
    ("said", "asked", "sent", "withheld"),
    [
        (["以后报表都发给老王", "报表不用发老王了 改发小李"], "这周的报表做好了", "小李", "都发给老王"),
        (["Always use tabs", "spaces, not tabs"], "Write a loop in C", "spaces, not tabs", "Always use tabs"),
        (["use tabs", "spaces, not tabs"], "Indent this loop", "spaces, not tabs", "] use tabs"),
        (["I love eating ramen", "I hate ramen now"], "Ramen for dinner?", "Dislikes ramen", "changed): I hate"),
        (["and use pnpm in this repo"], "Add lodash", "pnpm", None),
        (["俺家娃对牛奶过敏"], "推荐个早餐", "牛奶过敏", None),
    ],
)
def test_a_later_conversation_is_sent_what_still_holds(chat, said, asked, sent, withheld):
    for text in said:
        chat.say(text)

    block = chat.user.session("later").context(asked).text

    assert block.count(sent) == 1
    assert withheld is None or withheld not in block


@pytest.mark.parametrize(
    "said",
    [
        "老师让我们背这句 我住在西安",
        "刷到个段子 我喜欢加班",
        "群里班长发的 我对花生过敏",
        "ill be the caller. I live in Hull",
    ],
)
def test_borrowed_words_teach_nothing_however_they_are_punctuated(tell, said):
    assert tell(said) == []
