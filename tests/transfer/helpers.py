import hashlib
import json
from datetime import timedelta

from tests.support.chat import assistant, calling, exchanges, result, user


def transcripts(person):
    return {id: [(each.role, each.text) for each in person.session(id).messages()] for id in person.sessions()}


def everything(person):
    """All that the public API shows of a user."""
    sessions = {}
    for id in person.sessions():
        context = person.session(id).context(note_use=False)
        sessions[id] = person.session(id).messages(), context.goal, context.summary, context.entities
    return sessions, person.memories(limit=None), person.facts()


def records_in(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def reseal(path, records):
    """Writes records with a checksum that fits them, as the manual describes it."""
    body = "".join(f"{json.dumps(record)}\n" for record in records if record.get("type") != "end").encode()
    path.write_bytes(body + json.dumps({"type": "end", "sha256": hashlib.sha256(body).hexdigest()}).encode())


def live_a_little(memory, clock):
    """A user with something of every kind."""
    ana = memory.user("ana", timezone="Europe/Lisbon")
    trip = ana.session("trip")
    trip.add([user("I live in Porto.", id="porto", name="Ana"), assistant("Noted."), user("我对花生过敏")])
    trip.add([user("Book the Hotel Aurora for 3 nights."), calling("c1", arguments="{not json"), result("c1")])
    trip.add([*exchanges(12), user("NUL \0 and \u2028 stay", metadata={"channel": "web"}, native={"x": {"a": 1}})])
    trip.add(user([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:,x"}}]))
    trip.set_goal("Plan the trip")
    ana.session("cleared").add(user("The boiler code is E4012."))
    ana.session("cleared").clear()
    ana.session("private").add(user("Off the record: zebras"), learn=False)
    ana.session("private").add(user("A regrettable remark", id="oops"))
    ana.session("private").forget("oops")
    memory.flush()
    clock.advance(days=1)
    ana.session("move").add(user("I moved to Graz."))
    base = ana.remember("Has a budget of 900 euros", key="budget", value={"euros": 900}, pinned=True)
    ana.remember("Travels cheaply", kind="inference", derived_from=[base.id], metadata={"by": "planner"})
    ana.remember("Has a voucher", ttl=timedelta(days=30))
    ana.correct(ana.remember("Plays the viola").id, "Plays the cello")
    ana.forget(ana.remember("Something to forget").id)
    memory.flush()
    memory.maintain()
    memory.flush()
    return ana
