"""A question that is asked and then stored is embedded once."""

import pytest

from tests.support.chat import user
from tiered_memory.testing import HashEmbedder

QUESTION = "Where is the kayak?"


class Counting(HashEmbedder):
    def __init__(self):
        super().__init__()
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return super().embed(texts)


class WithQueryForm(Counting):
    def embed_query(self, text):
        return self.embed([text])[0]


@pytest.mark.parametrize(
    ("kind", "writer", "times"), [(Counting, "ana", 1), (Counting, "ben", 2), (WithQueryForm, "ana", 2)]
)
def test_a_question_is_embedded_again_only_for_another_user_or_in_another_form(open_store, kind, writer, times):
    embedder = kind()
    memory = open_store(":memory:", embedder=embedder)
    memory.user("ana").session("earlier").add(user("The kayak is in the shed."))
    assert memory.flush()

    memory.user("ana").session("chat").context(QUESTION)
    memory.user(writer).session("chat").add(user(QUESTION))
    assert memory.flush()

    assert embedder.seen.count(QUESTION) == times
    stored = next(hit for hit in memory.user(writer).recall(QUESTION) if hit.text == QUESTION)
    assert stored.why["meaning"] > 0
