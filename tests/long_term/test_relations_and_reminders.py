from datetime import timedelta


def texts(memories):
    return [memory.text for memory in memories]


def relate(user, subject, predicate, thing):
    value = {"subject": subject, "predicate": predicate, "object": thing}
    user.remember(f"{subject} {predicate} {thing}", kind="relation", value=value)


def test_a_relative_is_found_by_name_or_by_kinship_in_either_language(chat):
    chat.say("My sister is called Maria. I have a dog named Rex.")
    chat.say("My sister works at Initech.")

    expected = ["Has a sister named Maria", "Sister works at Initech"]
    assert texts(chat.user.related("maria", depth=3)) == texts(chat.user.related("姐姐")) == expected
    assert len(chat.user.related("me")) == 2


def test_relations_are_walked_step_by_step_and_aliases_are_free(chat):
    relate(chat.user, "Robert", "alias", "Bob")
    relate(chat.user, "Robert", "manages", "Apollo")
    chat.user.remember("Apollo runs on Kubernetes", kind="relation")
    relate(chat.user, "Kubernetes", "needs", "etcd")

    assert texts(chat.user.related("Bob")) == ["Robert alias Bob", "Robert manages Apollo"]
    assert texts(chat.user.related("Bob", depth=2))[2:] == ["Apollo runs on Kubernetes"]
    assert texts(chat.user.related("Bob", depth=99))[3:] == ["Kubernetes needs etcd"]
    assert chat.user.related("Apo") == []


def test_a_task_is_raised_when_it_falls_due_and_then_rests(chat, clock):
    chat.say("I need to renew my passport by Friday")  # on a Monday
    assert chat.user.reminders() == []

    clock.advance(days=3)
    assert texts(chat.user.reminders()) == ["To do: renew my passport by Friday (2025-01-10)"]
    assert chat.user.reminders() == []

    clock.advance(days=1)
    assert len(chat.user.reminders()) == 1


def test_a_long_open_task_is_raised_until_it_is_done(chat, clock):
    chat.say("I still have to file my taxes. I need to call the plumber.")
    clock.advance(days=3)
    assert len(chat.user.reminders()) == 2

    chat.say("I finally filed my taxes")
    clock.advance(days=1)

    assert texts(chat.user.reminders()) == ["To do: call the plumber"]


def test_pending_changes_and_imminent_events_are_raised_but_past_events_are_not(chat, clock):
    chat.establish("I live in Porto")
    chat.say("I live in Graz. I ran a marathon yesterday.")
    chat.user.remember("Dentist", kind="event", at=clock() + timedelta(hours=20))

    assert texts(chat.user.reminders()) == ["Dentist", "Lives in Graz"]
