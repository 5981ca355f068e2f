"""Who gets an answer. These requests go to the application in this process, over no socket."""

import pytest

from tests.inspector.support import ORIGIN, TOKEN


@pytest.fixture
def memory(sqlite_memory):
    sqlite_memory.user("mei").remember("Lives in Graz", key="city")
    return sqlite_memory


def forget(client, memory, url="forget", **headers):
    id = memory.user("mei").facts()["city"].id
    return client.post(url, params={"user": "mei", "id": id}, headers=headers)


@pytest.mark.parametrize("start", ["", "/wrong", f"/{TOKEN}x", f"/{TOKEN[:-1]}", "/令牌"])
def test_nothing_is_read_or_changed_without_the_token(client, memory, start):
    answers = [client.get(f"{ORIGIN}{start}/{page}") for page in ("", "user?user=mei", "static/layout.css")]
    answers.append(forget(client, memory, f"{ORIGIN}{start}/forget"))

    assert {answer.status_code for answer in answers} == {403}
    assert not any(TOKEN in answer.text or "Graz" in answer.text for answer in answers)
    assert "city" in memory.user("mei").facts()


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"host": "localhost.shop.example:8123"},
        {"host": "127.0.0.1:8123@shop.example"},
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
    ],
)
def test_another_host_or_site_is_refused_even_with_the_token(client, memory, headers):
    assert client.get("user?user=mei", headers=headers).status_code == 403
    assert forget(client, memory, **headers).status_code == 403
    assert "city" in memory.user("mei").facts()


def test_a_link_from_elsewhere_may_be_followed_but_a_form_may_not(client, memory):
    headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}

    assert client.get("", headers=headers).status_code == 200
    assert forget(client, memory, **headers).status_code == 403


def test_a_tunnel_on_another_port_works(client, memory):
    answer = forget(client, memory, host="localhost:9000", origin="http://localhost:9000")

    assert (answer.status_code, memory.user("mei").facts()) == (200, {})


def test_a_link_cannot_change_anything(client, memory):
    id = memory.user("mei").facts()["city"].id

    assert client.get("forget", params={"user": "mei", "id": id}).status_code == 405
    assert "city" in memory.user("mei").facts()


@pytest.mark.parametrize("url", ["", "user?user=nobody", "static/icon.svg", f"{ORIGIN}/"])
def test_every_answer_forbids_scripts_frames_and_caching(client, url):
    headers = client.get(url).headers

    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert not any(word in headers["content-security-policy"] for word in ("script-src", "unsafe"))
    assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "same-origin")
    assert "set-cookie" not in headers


def test_an_oversized_form_is_refused(client, memory):
    id = memory.user("mei").facts()["city"].id

    answer = client.post("correct", params={"user": "mei", "id": id}, content=b"text=" + b"x" * 32 * 2**20)

    assert (answer.status_code, memory.user("mei").facts()["city"].id) == (413, id)
