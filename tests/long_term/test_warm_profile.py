"""A process that reads only the changed memories shows what a new process shows."""

import random
from datetime import timedelta

from tests.support.chat import user

SAID = ["I live in Porto.", "I moved to Graz.", "I am allergic to peanuts.", "Always answer briefly.", "I am a nurse."]


def test_a_warm_profile_follows_every_change(open_memory, clock):
    chance = random.Random(0)
    writer, warm = open_memory(), open_memory()
    ana = writer.user("ana")
    ana.remember("Lives in Oslo", key="city")

    def any_id():
        return chance.choice(list(ana.facts().values())).id

    changes = [
        lambda: ana.session("old").add(user(chance.choice(SAID))),
        lambda: ana.remember(f"Has locker {chance.randrange(3)}", key=f"locker{chance.randrange(3)}"),
        lambda: ana.remember("Is away", key="away", ttl=timedelta(minutes=3)),
        lambda: ana.correct(any_id(), f"Has desk {chance.randrange(99)}"),
        lambda: len(ana.facts()) > 4 and ana.forget(any_id()),
        lambda: [ana.remember(f"Has shelf {chance.randrange(99)}", key=f"shelf{n}") for n in range(7)],
    ]
    for _ in range(20):
        for change in chance.choices(changes, [5, 5, 1, 2, 1, 1], k=chance.randrange(1, 3)):
            clock.advance(minutes=1)
            change()
        assert writer.flush()
        with open_memory() as fresh:
            assert warm.user("ana").facts() == fresh.user("ana").facts()
            shown = [each.user("ana").session("new").context("What now?", note_use=False) for each in (warm, fresh)]
        assert shown[0].text == shown[1].text
