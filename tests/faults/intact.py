"""How every fault test ends: each acknowledged write is there once, in order, and indexed."""

import sqlite3
from contextlib import closing

from tests.support import databases


def said(text):
    return {"role": "user", "content": text}


def notes(writer, count, start=0):
    """Texts that each hold a word of their own."""
    return [f"note {writer}x{number}" for number in range(start, start + count)]


def say_each(session, texts):
    for text in texts:
        session.add(said(text))


def transcript(memory, user="ana"):
    return [message.text for message in memory.user(user).session("chat").messages()]


def query(url, statement):
    if url.startswith("postgres"):
        return databases.execute(url, statement)
    with closing(sqlite3.connect(url, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def count(url, table):
    return query(url, f"SELECT count(*) FROM {table}")[0][0]


def assert_intact(memory, url, *writers, user="ana"):
    """The conversation holds the texts of all writers and nothing else, those of each writer in its order."""
    stored = transcript(memory, user)
    assert sorted(stored) == sorted(text for texts in writers for text in texts)
    for texts in writers:
        assert [text for text in stored if text in set(texts)] == list(texts)
    assert_indexed(memory, url)
    for text in stored[:: max(len(stored) // 20, 1)] + stored[-1:]:
        assert memory.user(user).recall(text.split()[-1])[0].text == text


def assert_indexed(memory, url):
    assert memory.flush(timeout=120)
    health = memory.health()
    assert (health.backlog, health.parked) == (0, 0)
    with_vectors = query(url, "SELECT DISTINCT owner, number FROM tm_vectors")
    chunks = query(url, "SELECT owner, number, item FROM tm_chunks")
    assert sorted(with_vectors) == sorted((owner, number) for owner, number, _ in chunks)
    assert set(query(url, "SELECT owner, item FROM tm_messages")) <= {(owner, item) for owner, _, item in chunks}
