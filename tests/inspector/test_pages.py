"""What the pages show and what their forms do, on both databases."""

import re
import tempfile
from datetime import timedelta

import pytest

from tests.inspector.support import Page, said
from tiered_memory import Policy
from tiered_memory.inspector import lists
from tiered_memory.inspector.words import SCORE_PARTS
from tiered_memory.recall.weights import WEIGHTS
from tiered_memory.storage import memories

MARKUP = '"><script>alert(1)</script><img src=x onerror=alert(1)>{{ 7 * 7 }}'


def crawl(client):
    """Every page that links lead to."""
    pages, waiting = {}, ["./"]
    while waiting:
        if (href := waiting.pop().partition("#")[0]) not in pages:
            pages[href] = client.page(href)
            waiting += pages[href].links()
    return pages


def test_every_link_works_and_stored_markup_stays_text(client, memory):
    user = memory.user(f"../{MARKUP}\0\n%2F&a=b#用户", via=MARKUP)
    session = user.session(f"{MARKUP}\r\n?")
    call = {"id": "a", "function": {"name": MARKUP, "arguments": MARKUP}}
    parts = [{"type": MARKUP}, {"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}]
    session.add(
        [
            {"role": "user", "content": f"I live in Porto. {MARKUP}\x1b\u202e", "id": MARKUP, "name": MARKUP},
            {"role": "assistant", "content": [{"type": "reasoning", "reasoning": MARKUP}], "tool_calls": [call]},
            {"role": "tool", "content": MARKUP, "tool_call_id": "a", "metadata": {MARKUP: MARKUP}},
            {"role": "user", "content": parts},
        ]
    )
    session.set_goal(MARKUP)
    base = user.remember(f"</textarea>{MARKUP}", key=MARKUP, kind=MARKUP, value=[MARKUP], metadata={MARKUP: MARKUP})
    user.remember("A guess", kind="inference", derived_from=[base.id], ttl=timedelta(days=1))
    memory.flush()

    pages = crawl(client)
    for page, field in (("user", "question"), ("archive", "query")):
        pages[field] = Page(client.post(page, params={"user": user.id}, data={field: MARKUP}))

    visited = {re.match(r"[./]*(\w*)", href)[1] for href in pages}
    assert visited >= {"user", "conversations", "conversation", "memories", "memory", "archive", "message", "audit"}
    for href, page in pages.items():
        assert href == "./health" or MARKUP in page.text
        assert not re.search("[\0\x1b\u202e]", page.text)
        assert all(tag != "script" and "onerror" not in attributes for tag, attributes in page.elements)
        assert {attributes["src"] for _, attributes in page.elements if "src" in attributes} == {"static/icon.svg"}


def test_looking_changes_nothing(client, memory, mei, clock):
    mei.remember("Returned the hiking boots", kind="event")
    clock.advance(timedelta(days=1))

    def state():
        memory.flush()
        return memories.page(mei._scope.sql), mei.audit(), memory.users(), mei.sessions()  # only storage shows uses

    before = state()
    client.page("user", user="mei")
    trial = Page(client.post("user?user=mei", data={"question": "hiking boots"}))
    client.page("forgetting", user="mei", id=mei.history("city")[0].id)
    client.get("user?user=nobody")

    assert "Returned the hiking boots" in trial.text.partition("Why each card ranked")[2].partition("Short-term")[0]
    assert state() == before


@pytest.mark.parametrize(("where", "session"), [("new", "unused"), ("here", "monday")])
def test_a_trial_shows_the_exact_request_its_tokens_and_each_cards_reasons(client, mei, where, session):
    question = "What rubbed my heel?"
    context = mei.session(session).context(question, note_use=False)

    page = Page(client.post("user?user=mei&session=monday", data={"question": question, "where": where}))

    request = page.text.partition("What the model is sent")[2].partition("Why each card ranked")[0]
    expected = " ".join(f"{message.role} {message.text}" for message in context.to_messages())
    assert request.split() == expected.split()
    assert f"{context.tokens} of 4,000 tokens" in page.text
    assert all(f"{name} {tokens}" in page.text for name, tokens in context.token_split.items() if tokens)
    name, part = max(context.hits[0].why.items(), key=lambda each: each[1])
    assert f"{name}{part:+.2f}" in page.text
    assert SCORE_PARTS[name] in page.text


def test_the_legend_knows_every_part_of_a_score():
    assert SCORE_PARTS.keys() == {weight.part for weight in WEIGHTS.values()} | {"reranker", "newer"}


def test_the_first_releases_addresses_for_further_pages_still_work(client, mei):
    moved = mei.browse().messages(containing="moved to Graz").rows[0].number

    for page in ("archive", "memories"):
        earlier = client.page(page, user="mei", before=moved)
        assert "Porto" in earlier and "Graz" not in earlier
    assert "Noted" not in client.page("conversation", user="mei", session="thursday", before=moved + 1)
    assert len(client.page("conversations", user="mei", skip=3).links(**{"class": "row"})) == 2
    assert client.post("archive?user=mei", data={"query": "boots"}, follow_redirects=False).status_code == 200


def test_a_facts_timeline_shows_each_value_with_its_source_even_a_cleared_one(client, mei):
    mei.session("monday").clear()

    timeline = client.page("memory", user="mei", id=mei.facts()["city"].id).text.partition("Timeline and sources")[2]

    assert re.search(r"active.*I moved to Graz\..*superseded.*cleared.*I live in Porto\.", timeline, re.DOTALL)


@pytest.mark.parametrize(("accept", "employer"), [("yes", "Initech"), ("no", "Acme")])
def test_a_conflict_is_accepted_or_rejected(client, mei, accept, employer):
    assert "would become" in client.page("user", user="mei").text

    page = Page(client.post("resolve", params={"user": "mei", "id": mei.pending()[0].id}, data={"accept": accept}))

    assert "would become" not in page.text
    assert employer in mei.facts()["employer"].text
    assert mei.audit()[0].via == "inspector"


def test_an_export_can_be_restored_and_leaves_no_copy_behind(client, memory, mei, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    (tmp_path / "download").write_bytes(client.post("export?user=mei").content)

    assert list(scratch.iterdir()) == []
    memory.user("twin").restore(tmp_path / "download")
    assert memory.user("twin").facts()["city"].text == mei.facts()["city"].text


def test_every_list_pages_through_all_of_its_rows_once(client, memory, monkeypatch):
    monkeypatch.setattr(lists, "PAGE", 2)
    mei, marks = memory.user("mei"), [f"row-{n}" for n in range(5)]
    for mark in marks:
        memory.user(mark).remember("Something")
        mei.session(mark).set_goal("Something")
        memory.user("ben").session("long").add({"role": "user", "content": mark})
        memory.user("eve").remember(mark)
    memory.user("ben").session("long").update(title="Long")

    starts = ["./", "conversations?user=mei", "conversation?user=ben&session=long", "archive?user=ben"]
    for href in [*starts, "memories?user=eve", "audit?user=eve&action=remember"]:
        seen, following = [], [href]
        while following:
            page = client.page(following[0])
            rows = re.findall(r"row-\d", page.text)
            assert len(rows) <= 2
            seen, following = seen + rows, page.links(rel="next")
        assert sorted(seen) == marks, href


def test_what_expired_is_shown_nowhere_and_the_archive_masks_secrets(open_memory, client_of, clock):
    memory = open_memory(policy=Policy(ttl={"message": timedelta(days=1)}))
    mei = memory.user("mei")
    mei.session("monday").add([said("I live in Porto."), said("Fleeting words?")])
    mei.remember("Fleeting note", ttl=timedelta(days=1))
    memory.flush()
    clock.advance(timedelta(days=2))
    mei.session("friday").add({"role": "user", "content": "My password is hunter2-xyz"})

    pages = crawl(client_of(memory))

    assert not any("Fleeting" in page.text for page in pages.values())
    assert "My password is" in pages["./archive?user=mei"].text
    assert "hunter2" not in pages["./archive?user=mei"].text


def test_a_tenants_inspector_sees_its_users_alone(memory, client_of):
    theirs = memory.user("mei").remember("Lives in Porto", key="city")
    memory.user("ben").remember("Something")
    memory.tenant("shop").user("mei").remember("Lives in Graz", key="city")
    client = client_of(memory.tenant("shop"))

    assert client.page("./").links(**{"class": "row line"}) == ["./user?user=mei"]
    assert "Porto" not in client.page("user", user="mei").text
    assert client.post("forget", params={"user": "mei", "id": theirs.id}).status_code == 404


def test_a_mistake_gets_a_page_that_explains_it(client, mei):
    id = mei.facts()["city"].id
    for answer, status, explanation in [
        (client.get("user?user=nobody"), 404, "Nothing is stored"),
        (client.get("user"), 400, "is missing"),
        (client.get(f"user?user={'x' * 999}"), 400, "limit"),
        (client.get("memory?user=mei&id=%00"), 404, "no memory"),
        (client.get("message?user=mei&session=monday&id=gone"), 404, "no such message"),
        (client.get(f"archive?user=mei&before={'9' * 30}"), 400, "first page"),
        (client.get("memories?user=mei&status=%00"), 400, "status must be"),
        (client.get("nowhere"), 404, "Not Found"),
        (client.post(f"correct?user=mei&id={id}", data={"text": " "}), 400, "text"),
        (client.post(f"resolve?user=mei&id={id}", data={"accept": "yes"}), 400, "not pending"),
        (client.post(f"pin?user=mei&id={id}", data={"pinned": "maybe"}), 400, "yes or no"),
    ]:
        assert (answer.status_code, explanation in answer.text) == (status, True), answer.url
