"""Searching, filtering and paging."""

import re

import pytest

from langchain_tiered_memory import TieredStore
from tests.inspector.support import Page, said, send
from tiered_memory.inspector import lists, tickets


def follow(client, page, rel):
    """That page, and all that lie one way from it."""
    yield page
    while onwards := page.links(rel=rel):
        yield (page := client.page(onwards[0]))


@pytest.mark.parametrize("field", ["find", "from"])
def test_users_are_found_by_any_part_of_their_id_in_any_case(client, memory, monkeypatch, field):
    monkeypatch.setattr(lists, "PAGE", 2)
    for id in ("Bob", "BOBBY", "carol", "jim.bob@example.org", "Émile", "李明", "张三"):
        memory.user(id).remember("Something")

    def found(text):
        pages = follow(client, client.page("./", **{field: text}), "next")
        return [href.partition("=")[2] for page in pages for href in page.links(**{"class": "row line"})]

    assert found("bob") == ["BOBBY", "Bob", "jim.bob%40example.org"]
    assert found("émi") == ["%C3%89mile"]
    assert found("明") == ["%E6%9D%8E%E6%98%8E"]
    assert found("zzz") == found("%") == []
    assert "None of the users" in client.page("./", **{field: "zzz"})


def test_a_search_pages_through_every_message_that_has_the_text(client, memory, monkeypatch):
    monkeypatch.setattr(lists, "PAGE", 2)
    mei = memory.user("mei")
    for n in range(5):
        mei.session(f"chat-{n}").add([said("Okay"), said("Nothing else", "assistant")], learn=n != 0)
    mei.session("chat-1").clear()

    pages = list(follow(client, send(client, "search", {"query": "okay"}), "next"))

    assert [re.findall(r"chat-(\d)", page.region("Messages")) for page in pages] == [["4", "3"], ["2", "1"], ["0"]]
    assert [mark for page in pages for mark in page.marks] == ["Okay"] * 5
    assert [page.text for page in follow(client, pages[-1], "prev")] == [page.text for page in reversed(pages)]
    assert not any("okay" in href.lower() for page in pages for href in page.links())


@pytest.mark.parametrize(
    ("text", "query", "marks"),
    [
        ("Unbelievable, believe me", "BELIEV", ["believ", "believ"]),
        ("filler " * 900 + "the 100% end", "100%", ["100%"]),
        ('say "a_b"\nand (c)', '"a_b" and (', ['"a_b"\nand (']),
        ("Große Straße, Cafe\u0301", "strasse, café", ["Straße, Cafe\u0301"]),
        ("我對蝦過敏，ＯＫ？", "虾过敏,ok", ["蝦過敏，ＯＫ"]),
    ],
)
def test_the_matching_text_is_marked_wherever_it_stands(client_of, sqlite_memory, text, query, marks):
    sqlite_memory.user("mei").session("chat").add(said(text))

    assert send(client_of(sqlite_memory), "search", {"query": query}).marks == marks


def test_loose_hits_stand_apart_and_a_secret_is_found_but_not_shown(client, mei):
    mei.session("keys").add(said("My password is hunter2-xyz"))

    loose = send(client, "search", {"query": "heel boots"})
    secret = send(client, "search", {"query": "hunter2"}).region("Messages")

    assert "No message has this text" in loose.region("Messages")
    assert "hiking boots" in loose.region("Loose matches")
    assert "in a masked secret" in secret and "xyz" not in secret
    assert "Graz" in send(client, "search", {"query": "gra"}).region("Memories")


def test_a_result_has_an_address_without_its_words_until_newer_ones_push_it_out(client, mei, monkeypatch):
    monkeypatch.setattr(tickets, "_MOST", 2)
    address = client.post("ask?user=mei", data={"question": "What rubbed my heel?"}).url

    assert "heel" not in str(address)
    assert "hiking boots" in Page(client.get(address)).region("Why each card ranked")
    for _ in range(2):
        send(client, "search", {"query": "boots"})
    assert "enter it again" in client.get(address).text


def test_a_conversation_is_read_both_ways_from_any_message(client, memory, monkeypatch):
    monkeypatch.setattr(lists, "PAGE", 3)
    mei = memory.user("mei")
    for n in range(10):
        mei.session("long").add(said(f"line-{n}", id=n))
        mei.session("other").add([said("between")] * 25)

    for start in (0, 4, 9):
        opened = client.page("message", user="mei", session="long", id=start)
        (href,) = (each for each in opened.links() if each.startswith("./conversation?"))
        here = client.page(href.partition("#")[0])
        pages = [*reversed(list(follow(client, here, "next"))), *list(follow(client, here, "prev"))[1:]]

        assert f"line-{start}" in here.region("Transcript")
        assert "".join(re.findall(r"line-(\d)", "".join(page.region("Transcript") for page in pages))) == "0123456789"


def test_a_tool_result_names_its_call_on_whichever_page_that_is(client, memory, monkeypatch):
    monkeypatch.setattr(lists, "PAGE", 1)
    chat = memory.user("mei").session("chat")
    chat.add(said("Go"))
    for step in (["weather"], ["trains", "hotels"]):
        calls = [{"id": f"c{n}", "function": {"name": name, "arguments": "{}"}} for n, name in enumerate(step)]
        chat.add({"role": "assistant", "tool_calls": calls})
        chat.add([said("fine", "tool", tool_call_id=f"c{n}", id=name) for n, name in enumerate(step)])

    pages = follow(client, client.page("conversation", user="mei", session="chat"), "next")

    assert re.findall(r"Result of (\w+)", "".join(page.text for page in pages)) == ["hotels", "trains", "weather"]
    assert "Result of hotels({})" in client.page("message", user="mei", session="chat", id="hotels")
    assert "Result of trains({})" in client.page("user", user="mei")


def test_the_audit_trail_names_and_links_what_exists_and_is_filtered(client, mei):
    kept, gone = mei.remember("Collects stamps"), mei.remember("Collects debts")
    send(client, "forget", id=gone.id)
    mei.session("many").add([said(f"line-{n}") for n in range(9)])

    whole = client.page("audit", user="mei")

    assert "Collects stamps" in whole and "I moved to Graz." in whole and "debts" not in whole
    assert f"./memory?user=mei&id={kept.id}" in whole.links()
    assert f"{gone.id} no longer exists" in whole
    (rest,) = (href for href in whole.links() if "entry=" in href)
    assert len(re.findall(r"line-\d", client.page(rest).text)) == 9
    for chosen, entries in [({"action": "remember"}, 2), ({"via": "inspector"}, 1), ({"item": gone.id}, 2)]:
        assert [tag for tag, _ in send(client, "filter", chosen).elements].count("article") == entries
    assert "No change matches" in send(client, "filter", {"action": "remember", "via": "inspector"})


def test_a_stores_items_are_listed_found_and_forgotten(client, memory, mei):
    store = TieredStore(memory, owner=lambda namespace: namespace[1])
    store.put(("prefs", "mei"), "drink", {"text": "<b>Oolong</b> tea"})
    store.put(("prefs", "ben"), "drink", {"text": "Espresso"})
    (item,) = mei.items()

    listed = client.page("items", user="mei")

    assert "prefs / mei / drink" in listed and "Espresso" not in listed
    assert "<b>Oolong</b> tea" in client.page("memory", user="mei", id=item.id)
    assert "Oolong" in send(client, "search", {"query": "oolong"}).region("Items")
    assert "Oolong" in client.page("forgetting", user="mei", id=item.id)
    send(client, "forget", id=item.id)
    assert store.get(("prefs", "mei"), "drink") is None


def test_notes_have_their_own_place_and_filter(client, mei):
    mei.remember("never book me on the 6am flight again", kind="note")

    assert "6am flight" in client.page("user", user="mei").text.partition("Notes, in the user's words")[2]
    notes = client.page("memories", user="mei", kind="note")
    assert "6am flight" in notes and "Initech" not in notes
