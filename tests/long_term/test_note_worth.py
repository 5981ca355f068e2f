"""What is worth a note. Each check must hold even where the filter is fairly sure of the wrong thing."""

import pytest

from tiered_memory.language.notes import score_sentence
from tiered_memory.language.notes.answers import answer_to
from tiered_memory.language.notes.reading import notes_in

IDLE = "The rain has not let up. The gutters are full. The street is empty. The sky is low."


def noted(text, score=score_sentence, **how):
    return [note.text for note in notes_in(text, score, **how)]


def taking(sentence, kind, chance=0.99):
    return lambda said: {kind: chance} if said == sentence else {}


@pytest.mark.parametrize(
    ("kind", "idle", "lasting"),
    [
        ("decision", "Good, the overall plan is confirmed.", "Good, the ferry crossing is confirmed."),
        ("decision", "The paint colour is locked in.", "We locked in sage for the hall."),
        ("decision", "We have to decide between slate and tile.", "We decided on slate over tile."),
        ("change", "Once the loan clears we quit the market stall.", "We quit the market stall."),
        ("order", "Perhaps a pie chart would be better.", "Always use pie charts."),
        ("order", "I'll sand the frame and then oil it.", "Never suggest sanding."),
        ("order", "Don't grade them until I say so.", "Don't grade my spelling."),
        ("change", "Print the labels now.", "We print the labels now."),
        ("decision", "Hinges first.", "We'll have the first hinges."),
        ("change", "泡木耳要泡多久", "木耳不再泡了"),
    ],
)
def test_words_that_settle_nothing_make_no_note(kind, idle, lasting):
    assert noted(idle, taking(idle, kind, 0.45)) == []
    assert noted(lasting, taking(lasting, kind, 0.45)) == [lasting]


def test_the_rules_of_a_brief_end_with_it_unless_they_say_otherwise():
    for_it, for_good = "Don't use puns.", "Never use puns."

    assert noted(f"Write a toast for a retirement. {for_it}", taking(for_it, "order")) == []
    assert for_good in noted(f"Write a toast for a retirement. {for_good}", taking(for_good, "order"))[0]


@pytest.mark.parametrize(
    ("kind", "sentence"),
    [
        ("fact", "I'm a great fan."),
        ("fact", "I bought it in a Lisbon flea market."),
        ("fact", "I'm about to repot the lemon tree."),
        ("fact", "The old mill by the weir looks haunted to me."),
        ("limit", "I'm too nervous and can't face the dentist."),
        ("order", "I'll always rinse the brushes afterwards."),
    ],
)
def test_a_sentence_that_cannot_stand_alone_is_not_cut_from_a_longer_message(kind, sentence):
    assert noted(f"{IDLE} {sentence}", taking(sentence, kind)) == []


def test_a_short_message_of_more_sentences_has_a_higher_bar():
    aside = "cant leave him alone past teatime, he wanders."
    said = f"sorry, got called away. {aside} anyway, the formula"

    assert noted(said, taking(aside, "limit", 0.9)) == [said]
    assert noted(said, taking(aside, "limit", 0.6)) == []
    assert noted(aside, taking(aside, "limit", 0.6)) == [aside]


def test_a_dependants_health_is_cut_with_the_sentence_that_names_them():
    limit = "He has gout and can't eat offal."

    assert noted(f"{IDLE} Uncle Ray is staying. {limit}", taking(limit, "limit")) == [f"Uncle Ray is staying. {limit}"]


def test_a_plain_fact_is_found_in_talk_between_people():
    fact = "I've been restoring a sailing dinghy for three years."

    assert noted(f"Lovely to hear from you! {fact} How are the twins?", among_people=True) == [fact]


@pytest.mark.parametrize(
    "said",
    [
        "Let's sort out the chapter titles before anything else.",
        "I can't afford to mess this up.",
        "I've read through the summary and it all looks right.",
        "make every line shorter and don't repeat any",
        "Our friendly team always puts your comfort first.",
    ],
)
def test_steering_moods_and_pasted_copy_make_no_note(said):
    assert noted(said) == []


def test_a_chinese_message_is_read_by_its_clauses_and_kept_whole():
    run_on, three = "刚才那段看得我头大 往后少用成语", "我舅舅来住一阵。他有痛风。做菜得留神。"

    assert noted(run_on, taking("往后少用成语", "order")) == [run_on]
    assert noted(three, taking("他有痛风。", "limit", 0.5)) == [three.replace("。", "。 ").strip()]


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("We could look at knots or at tides. Which shall we start with?", "the second"),
        ("Shall I draft the cover note?", "yes, let's do that"),
        (
            "Here is how to do it. It takes about ten minutes from start to finish when you have the tools:\n"
            "1. Drain the radiator into a shallow tray and keep a towel under the valve.\n"
            "2. Undo both unions with a spanner while you hold the body of the valve still.\n"
            "3. Lift it off the brackets and carry it outside upside down.",
            "radiator drained",
        ),
    ],
)
def test_steering_the_talk_or_following_steps_is_no_decision(asked, answer):
    assert answer_to(asked, answer, None, lambda said: {"decision": 0.3}) is None


@pytest.mark.parametrize(
    ("wondering", "telling"),
    [
        ("why do cakes sink? they always drop at the end", "why do cakes sink? my daughter cant have eggs"),
        ("蛋糕咋老塌 教程都说不能开烤箱门", "蛋糕咋老塌 我家烤箱不能调温度"),
        ("驾照多久换一次 好像不能过期太久", "啥都不能放糖 一点都不行"),
    ],
)
def test_a_question_about_nobody_makes_no_note_however_it_runs_on(wondering, telling):
    def likes_all(sentence):
        return {"limit": 0.8}

    assert noted(wondering, likes_all) == []
    assert noted(telling, likes_all) == [telling]


@pytest.mark.parametrize(
    "said", ["Magda's put her rate up to 50", "that sitter flaked twice so we hired a retired teacher from the parish"]
)
def test_a_full_sentence_does_not_quote_the_reply_to_something_else(said):
    (note,) = notes_in(said, taking(said, "change"))

    assert answer_to("Carrot it is.", said, note, taking(said, "change")) is None


def test_two_words_with_no_sign_need_a_surer_filter():
    assert noted("ticket ax0", taking("ticket ax0", "change", 0.55)) == []
    assert noted("standup quarter past ten", taking("standup quarter past ten", "change", 0.55)) != []
