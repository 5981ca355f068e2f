"""A random sequence of one user's calls, made on the store and on the model, with the promises checked after each."""

import copy
import json
import random
from contextlib import suppress
from datetime import timedelta

from tests.sequences.model import Model, Said, words_in
from tests.sequences.world import MESSAGE_TTL, SESSIONS, observe, on_session, on_store, on_user
from tiered_memory import NotFound

_ASKED = (
    "I live in {}.",
    "I moved to {}.",
    "I'm allergic to {}.",
    "I work at {}.",
    "I love {}.",
    "My {} hearing is on Friday.",
    "No, I meant Saturday. Ask {}.",
    "No, I meant {}.",
    "Please send the parcel to {} with 3 stamps.",
)
_REPLIED = "The code for that is {}."
_FROM_THE_TRANSCRIPT = ("transcripts", "windows", "entities", "exported messages")
_WEIGHTS = {
    "add": 16,
    "edit": 3,
    "sync": 8,
    "sync_the_end": 3,
    "sync_rewritten": 5,
    "clear": 2,
    "forget_message": 7,
    "forget_memory": 5,
    "delete": 1,
    "remember": 2,
    "correct": 3,
    "wait": 5,
    "maintain": 3,
    "flush": 4,
    "export": 2,
    "merge": 2,
    "roll_back": 1,
}


class Walk:
    def __init__(self, world, seed, folder):
        self.world = world
        self.random = random.Random(seed)
        self.user = f"user {seed}"
        self.model = Model()
        self.folder = folder
        self.saved = None
        self.words = []
        self.log = []

    def run(self, steps):
        for _ in range(steps):
            (name,) = self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
            session = self.random.choice(SESSIONS)
            self.log.append(name)
            try:
                getattr(self, name)(session)
                self.check(session)
            except AssertionError as error:
                error.add_note("\n".join([f"The steps of {self.user}:", *self.log]))
                raise

    def add(self, session):
        chat, new = self.model.chats[session], self._exchange(session)
        self._note(chat, new, self._on_session(session, "add", [said.sent() for said in new]))
        chat.history += new
        chat.transcript += new

    def edit(self, session):
        chat = self.model.chats[session]
        if not chat.transcript:
            return
        old = self.random.choice(chat.transcript)
        new = self._said(old.role, session)
        new.id, new.expires = old.id, old.expires
        self._note(chat, [new], self._on_session(session, "add", new.sent() | {"id": old.stored_ids[-1]}))
        for messages in (chat.history, chat.transcript):
            messages[messages.index(old)] = new
        self.model.destroy(chat, [old])

    def sync(self, session):
        self._sync(session, self.model.chats[session].history, self._exchange(session))

    def sync_rewritten(self, session):
        """The user changes an earlier message, and the client keeps or drops those after it."""
        history = self.model.chats[session].history
        if history:
            place = self.random.randrange(len(history))
            new = self._said(history[place].role, session)
            later = history[place + 1 :] if self.random.random() < 0.6 else []
            self._sync(session, [*history[:place], new, *later], [], rewritten=[new])

    def sync_the_end(self, session):
        chat, new = self.model.chats[session], self._exchange(session)
        last = chat.history[-3:]
        if (
            last
            and last[-1] in chat.transcript
            and all(said in chat.transcript or said not in chat.stored for said in last)
        ):
            self._note(chat, new, self._on_session(session, "sync", [said.sent() for said in (*last, *new)]))
            chat.history += new
            chat.transcript += new

    def clear(self, session):
        self._on_session(session, "clear")
        self.model.chats[session].transcript = []

    def forget_message(self, session):
        chat = self.model.chats[session]
        if chat.stored:
            said = self.random.choice(chat.stored)
            self._on_session(session, "forget", self.random.choice(said.stored_ids))
            self.model.destroy(chat, [said])

    def delete(self, session):
        chat = self.model.chats[session]
        self._on_session(session, "delete")
        self.model.destroy(chat, chat.stored)

    def remember(self, _):
        word, hours = self._word(), self.random.choice([None, 5, 100])
        key = self.random.choice([None, "city", "motto"])
        self._on_user("remember", f"Speaks of {word}", key=key, ttl=hours and timedelta(hours=hours))
        self.model.remembered[word] = hours and self.world.hours.value + hours

    def correct(self, _):
        if memory := self._some_memory():
            word = self._word()
            with suppress(NotFound):  # a worker may have rebuilt it since
                self._on_user("correct", memory.id, f"Really means {word}")
                self.model.remembered[word] = None

    def forget_memory(self, _):
        if not (memory := self._some_memory()):
            return
        with suppress(NotFound):
            self._on_user("forget", memory.id)
            words = words_in(memory.text)
            self.model.destroyed |= words & self.model.remembered.keys()
            if memory.kind == "summary":
                self.model.unsummed |= words
                return
            self.model.unlearned |= words - self.model.expired
            for said in self.model.stored():
                said.may_be_hidden |= said.role == "user" and "parcel" not in said.text

    def wait(self, _):
        self.world.hours.value += self.random.choice([1, 3, 24, 240])
        self.model.expire(self.world.hours.value)

    def maintain(self, _):
        self.world.elsewhere.start(on_store, self.user, "maintain")
        self.world.here.call(on_store, self.user, "maintain")
        self.world.elsewhere.finish()

    def flush(self, _):
        self._either().call(on_store, self.user, "flush")

    def export(self, _):
        self._on_user("export", self.folder / "saved.jsonl")
        self.saved = copy.deepcopy(self.model), len(self.words)

    def merge(self, _):
        """The file holds nothing that the store has not seen, so nothing may change."""
        if self.saved:
            self._on_user("restore", self.folder / "saved.jsonl")

    def roll_back(self, _):
        if self.saved:
            self._on_user("restore", self.folder / "saved.jsonl", replace=True)
            model, words_then = self.saved
            self.model = copy.deepcopy(model)
            self.model.destroyed.update(self.words[words_then:])
            self.model.expire(self.world.hours.value)

    def erase(self):
        self._on_user("erase")
        self.model = Model(destroyed=set(self.words))
        self.check(SESSIONS[0])

    def check(self, session):
        model = self.model
        stored = self.random.sample(model.stored(), min(2, len(model.stored())))
        hidden = [word for word in self.words if word in model.destroyed or word in model.unlearned][-30:]
        words = [*(said.word for said in stored), *self.random.sample(hidden, min(2, len(hidden)))]
        warm, what = self._either(), (self.user, session, words)
        seen = warm.call(observe, *what)
        self._check_nothing_is_lost(seen, stored)
        self._check_nothing_returns(seen)
        while seen != (fresh := self.world.observe_afresh(*what)):
            seen = warm.call(observe, *what)
            a_worker_wrote = fresh != self.world.observe_afresh(*what)
            assert a_worker_wrote or seen == fresh, "a warm process answers otherwise than a fresh one"

    def _check_nothing_is_lost(self, seen, stored):
        expected = {id: [said.text for said in chat.transcript] for id, chat in self.model.chats.items()}
        assert seen["transcripts"] == expected, "a message is missing, doubled or back"
        for said in stored:
            count = seen["hits"][said.word].count(("message", said.text))
            assert count == 1 or (count == 0 and said.may_be_hidden), f"{said.word} is recalled {count} times"

    def _check_nothing_returns(self, seen):
        model = self.model
        shown = seen | {"hits": list(seen["hits"].values())}
        path = self.folder / "now.jsonl"
        self._either().call(on_user, self.user, "export", path)
        records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        shown["export"] = [record for record in records if record.get("type") != "message"]
        shown["exported messages"] = [record for record in records if record.get("type") == "message"]
        summaries = [seen["summaries"], [each for each in seen["memories"] if each[0] == "summary" and not each[-1]]]
        messages = [hit for hits in seen["hits"].values() for hit in hits if hit[0] == "message"]

        _assert_absent(model.destroyed, shown | self.world.everything_stored(), "destroyed")
        _assert_absent(model.lapsed(self.world.hours.value), shown, "of an expired memory")
        in_the_transcript = {name: shown.pop(name) for name in _FROM_THE_TRANSCRIPT}
        _assert_absent(model.unlearned, shown, "of a forgotten memory")
        _assert_absent(model.expired, in_the_transcript | {"hits": messages, "summaries": summaries}, "expired")
        _assert_absent(model.unsummed, {"summaries": summaries}, "of a forgotten episode")

    def _sync(self, session, history, added, *, rewritten=()):
        chat, new = self.model.chats[session], [*rewritten, *added]
        history = [*history, *added]
        # An id that has left the transcript stays out. Without ids, a cleared message comes back.
        may_return = chat.transcript if session == "with ids" else chat.stored
        transcript = [said for said in history if said in may_return or said in new]
        self._note(chat, new, self._on_session(session, "sync", [said.sent() for said in history]))
        chat.history, chat.transcript = history, transcript
        if len(history) > 1 and self.random.random() < 0.3:
            assert self._on_session(session, "sync", [said.sent() for said in history]) == [], "a retry wrote"

    def _note(self, chat, new, written):
        chat.stored += new
        for message in written:
            for said in chat.stored:
                if said.text == message.text:
                    said.stored_ids.append(message.id)
        assert all(said.stored_ids for said in new), "a new message was not written"

    def _exchange(self, session):
        return [self._said(role, session) for role in ("user", "assistant")[: self.random.choice([1, 2, 2])]]

    def _said(self, role, session):
        word = self._word()
        text = (self.random.choice(_ASKED) if role == "user" else _REPLIED).format(word.title())
        expires = self.world.hours.value + MESSAGE_TTL // timedelta(hours=1)
        return Said(word, role, text, expires, id=f"m{len(self.words)}" if session == "with ids" else None)

    def _word(self):
        self.words.append(f"zq{''.join(self.random.choices('abcdefghijlmnoprstuvw', k=6))}k")
        return self.words[-1]

    def _some_memory(self):
        known = self._either().call(on_user, self.user, "memories", limit=None)
        known = [memory for memory in known if memory.status != "rejected" and not memory.derived_from]
        memory = self.random.choice(known) if known else None
        self.log.append(f"  chose {memory and (memory.kind, memory.key, memory.text, memory.status)}")
        return memory

    def _either(self):
        return self.random.choice([self.world.here, self.world.elsewhere])

    def _on_session(self, session, method, *arguments):
        self.log.append(f"  {session}: {method} {arguments}")
        return self._either().call(on_session, self.user, session, method, *arguments)

    def _on_user(self, method, *arguments, **options):
        self.log.append(f"  {method} {arguments} {options}")
        return self._either().call(on_user, self.user, method, *arguments, **options)


def _assert_absent(words, places, why):
    found = {place: words & words_in(content) for place, content in places.items()}
    found = {place: present for place, present in found.items() if present}
    assert not found, f"a word that is {why} is in {found}"
