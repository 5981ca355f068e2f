"""When recall keeps quiet, and what a card shows."""

import numpy as np
import pytest

from tiered_memory import Policy
from tiered_memory.testing import HashEmbedder, ManualClock

LIFE = ["I'm allergic to peanuts.", "My sister teaches cello.", "我上周去杭州看了西湖。", "张伟明的生日是五月四日。"]


class CountingEmbedder(HashEmbedder):
    calls = 0

    def embed(self, texts):
        self.calls += 1
        return super().embed(texts)


class NarrowEmbedder(HashEmbedder):
    """Like e5, it gives any two texts a cosine of 0.8 or more."""

    def embed(self, texts):
        return np.pad(super().embed(texts), ((0, 0), (0, 1)), constant_values=2)


def card_lines(user, question, session="now"):
    return [
        line.removeprefix("- ")
        for line in user.session(session).context(question).text.splitlines()
        if "] user" in line
    ]


@pytest.mark.parametrize("text", ["Thanks, that helps!", "hi, how are you?", "ok 👍", "好的，谢谢！", "你好呀"])
def test_small_talk_costs_no_embedding_and_keeps_the_profile(open_store, say, text):
    embedder = CountingEmbedder()
    ana = say(open_store(":memory:", embedder=embedder), "Thanks, you are good. 好的，谢谢你。")
    ana.remember("Lives in Graz", key="city")
    before = embedder.calls
    context = ana.session("now").context(text)
    assert (context.hits, embedder.calls) == ((), before)
    assert "Graz" in context.text


def test_off_topic_questions_get_nothing_and_real_ones_do(by_meaning, say):
    ana = say(by_meaning(), *LIFE)
    for question in [
        "What is the capital of Mongolia?",
        "Tell me how transistors work",
        "光速是多少？",
        "给我讲个笑话",
    ]:
        assert ana.recall(question) == []
    answers = {"Suggest a snack for the flight": 0, "Who is a musician?": 1, "我去过哪里？": 2, "张伟明多大？": 3}
    for question, answer in answers.items():
        assert ana.recall(question, kinds=["message"])[0].text == LIFE[answer]


def test_a_personal_question_that_nothing_answers_gets_nothing(by_meaning, say):
    assert say(by_meaning(), LIFE[0]).recall("Which port does my server use?") == []


def test_an_assistants_bare_assent_takes_no_card(by_meaning, say):
    ana = say(by_meaning(), "The laptop for work must be light", ("assistant", "Good choice."))
    assert [
        hit.text for hit in ana.session("now").context("Which laptop should I buy?").hits if hit.kind == "message"
    ] == ["The laptop for work must be light"]


def test_a_lone_allergy_is_recalled_for_a_snack(by_meaning, say):
    ana = say(by_meaning(), LIFE[0])
    assert "peanuts" in ana.recall("Suggest a snack for the flight")[0].text


def test_the_gate_suits_an_embedder_it_has_never_seen(open_store, say):
    ana = say(open_store(":memory:", embedder=NarrowEmbedder()), *LIFE)
    assert ana.recall("Capital of Mongolia?") == []
    assert "cello" in ana.recall("Which famous sister teaches Baroque cello?")[0].text


@pytest.mark.parametrize("embedder", [HashEmbedder(), None])
@pytest.mark.parametrize("count", [1, 40])
def test_words_that_every_text_has_still_find_them(open_store, embedder, count):
    ana = open_store(":memory:", embedder=embedder).user("ana")
    for number in range(count):
        ana.remember(f"Staging server {number} is called heron", kind="passage")
    assert len(ana.recall("staging server name", k=10)) == min(count, 10)


def test_the_gate_can_be_switched_off(open_store, say):
    ana = say(open_store(":memory:", policy=Policy(recall_gate=False)), "Thanks for the flowers")
    assert ana.recall("thanks")[0].text == "Thanks for the flowers"


@pytest.mark.parametrize(
    ("stored", "asked", "follow_up"),
    [
        (["Shanghai hotel: Astor", "Shanghai dentist: Wu"], "Which hotel was it in Beijing?", "and in Shanghai?"),
        (["上海的酒店是和平饭店", "上海的牙医姓吴"], "北京的酒店是哪家？", "那上海呢"),
    ],
)
def test_a_follow_up_borrows_from_the_turn_before(open_store, say, stored, asked, follow_up):
    for borrowing, expected in [(True, stored[0]), (False, stored[1])]:
        memory = open_store(":memory:", embedder=None, policy=Policy(recall_follow_ups=borrowing, note_filter=None))
        for text in stored:
            say(memory, text, session=text)
        ana = say(memory, asked, ("assistant", "..."), session="now")
        assert ana.session("now").context(follow_up).hits[0].text == expected


def test_repeats_are_dropped_but_a_changed_number_is_no_repeat(sqlite_memory, say):
    ana = say(sqlite_memory, "Invoice 7 is paid.", "invoice 7 is paid", "So invoice 7 was paid!", "Invoice 8 is paid.")
    assert sorted("8" in hit.text for hit in ana.recall("invoice", kinds=["message"])) == [False, True]


def test_what_the_window_or_the_profile_shows_gets_no_card(sqlite_memory, say):
    say(sqlite_memory, "The tap drips", "I live in Porto.")
    ana = say(sqlite_memory, "The tap drips", session="now")
    context = ana.session("now").context("Who repairs my tap where I live in Porto?")
    assert "city" in context.facts
    assert context.hits == ()


def test_a_message_that_says_more_than_the_profile_keeps_its_card(sqlite_memory, say):
    ana = say(sqlite_memory, "I live in Porto. The boiler there was replaced by Fonseca last winter.")
    assert "Fonseca" in ana.session("now").context("Who replaced my boiler?").text


def test_a_short_answer_is_shown_with_its_date_speaker_and_question(sqlite_memory, say):
    praise = "What a photo, and what light on the water. " * 5
    ana = say(sqlite_memory, ("assistant", f"{praise}Which breed is the dog?"), "A beagle")
    assert card_lines(ana, "my dog's breed") == ['[2025-01-06] user (after "Which breed is the dog?"): A beagle']


def test_a_card_never_quotes_a_forgotten_turn(sqlite_memory, say):
    ana = say(sqlite_memory, ("assistant", "Which breed is the dog?"), "A beagle")
    ana.session("earlier").forget(ana.session("earlier").messages()[0].id)
    assert card_lines(ana, "beagle") == ["[2025-01-06] user: A beagle"]


@pytest.mark.parametrize(
    "filler", ["Nothing of note happened on that stretch of road. ", "word ", "一路上没有什么特别的事。"]
)
def test_a_long_message_gives_one_short_card_of_the_part_that_matched(sqlite_memory, say, filler):
    ana = say(sqlite_memory, filler * 207 + "The spare key is under the geranium. " + filler * 200)
    (line,) = card_lines(ana, "Where is my spare key?")
    assert "spare key" in line
    assert sqlite_memory.policy.token_counter(line) <= 260


def after_a_long_silence(open_store, *turns):
    clock = ManualClock()
    memory = open_store(":memory:", embedder=None, clock=clock, policy=Policy(note_filter=None))
    ana = memory.user("ana")
    for question, answer in turns:
        ana.session("then").add([{"role": "user", "content": question}, {"role": "assistant", "content": answer}])
    clock.advance(days=1)
    memory.maintain()
    assert memory.flush()
    return ana


def test_an_episode_does_not_repeat_the_cards_of_its_conversation(open_store):
    said = ["The workshop is at Hotel Marlow.", "The desk is 140 cm wide.", "The parcel went to Braga."]
    ana = after_a_long_silence(open_store, *((each, "Understood.") for each in said))
    assert {hit.kind for hit in ana.recall("workshop")} == {"message", "summary"}

    assert ana.session("now").context("Where was my workshop?").text.count("Marlow") == 1


def test_a_card_quotes_the_assistants_assent_only_where_it_answers_a_question(open_store):
    turns = ("The ferry tickets were 40 euros.", "Understood."), ("Was the museum open on Monday?", "No.")
    now = after_a_long_silence(open_store, *turns).session("now")

    about_the_ferry = now.context("What did my ferry tickets cost?").text
    assert "40 euros" in about_the_ferry
    assert "Understood" not in about_the_ferry
    assert '(then assistant: "No.")' in now.context("What did I ask about the museum?").text
