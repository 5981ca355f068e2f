"""`tiered-memory inspect`, used in Chromium as an operator would."""

import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.inspector.support import seed
from tests.support.programs import Missing
from tiered_memory import InvalidInput
from tiered_memory.inspector import serve

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
USER_ID = "美/../<b>mei</b>?#\n%"
OFF_THE_SCREEN = """[...document.querySelectorAll("a, button, input, select, textarea, time, td, th, h1, dd")]
    .filter(each => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .map(each => each.outerHTML)"""
WITHOUT_VISIBLE_FOCUS = """[...document.querySelectorAll("a, button, input, select, summary")]
    .filter(each => each.checkVisibility())
    .filter(each => {
        each.focus();
        const style = getComputedStyle(each);
        return style.outlineStyle == "none" || style.outlineColor == style.backgroundColor;
    })
    .map(each => each.outerHTML)"""


@contextmanager
def inspector(url, redis_url):
    arguments = ["--url", url, "--redis-url", redis_url or "none", "--embedder", "none", "inspect", "--no-browser"]
    command = [sys.executable, "-c", "from tiered_memory.cli import main; main()", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield re.search(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", line)[0]
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
        finally:
            process.kill()


@contextmanager
def browser_page():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        raise Missing("Chromium is not on PATH. Install it to test the inspector in a browser.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()


def assert_usable_on_a_phone_and_by_keyboard(page):
    page.wait_for_load_state()  # the title is there before the style sheets
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate(OFF_THE_SCREEN) == [], page.url
    page.set_viewport_size({"width": 1280, "height": 720})
    page.keyboard.press("Tab")  # focus is shown only once the keyboard is in use
    assert page.evaluate(WITHOUT_VISIBLE_FOCUS) == [], page.url


def test_an_operator_sees_tries_mends_and_exports(open_memory, store_args, clock):
    memory = open_memory(embedder=None)
    mei = seed(memory, clock, USER_ID)
    mei.remember("<img src=x onerror=alert(1)>" + "long" * 200, key="note")
    requests, complaints = [], []

    with browser_page() as page, inspector(**store_args) as address:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        page.get_by_role("link", name="<b>mei</b>").click()
        tiers = [page.get_by_role("region", name=name, exact=True) for name in ("Short-term", "Long-term", "Archive")]
        assert len({tier.bounding_box()["y"] for tier in tiers}) == 1
        expect(tiers[1]).to_contain_text("<img src=x onerror=alert(1)>")

        tiers[0].get_by_role("link", name="周二").click()
        expect(tiers[0]).to_contain_text("我对花生过敏。")
        page.get_by_role("textbox", name="Question").fill("Which boots rubbed my heel?")
        page.get_by_role("button", name="Show context").click()
        expect(page.get_by_role("region", name="Why each card ranked")).to_contain_text("keywords")
        page.get_by_role("region", name="Why each card ranked").get_by_role("link").first.click()
        expect(page.get_by_role("heading", name="Message")).to_be_visible()
        page.go_back()
        expect(page.get_by_role("group", name="What the parts mean")).to_contain_text("question's words")
        assert_usable_on_a_phone_and_by_keyboard(page)

        page.get_by_role("button", name="Accept").dblclick()
        expect(page.get_by_role("status")).to_contain_text("accepted")
        assert "Initech" in mei.facts()["employer"].text

        tiers[1].get_by_role("link", name="Graz").click()
        page.get_by_text("Correct…").click()
        page.get_by_label("The right wording").fill("住在林茨\nLives in Linz")
        page.get_by_label("Value").fill("Linz")
        assert_usable_on_a_phone_and_by_keyboard(page)
        page.get_by_role("button", name="Save correction").click()
        page.get_by_role("button", name="Pin").click()
        expect(page.get_by_role("status")).to_contain_text("Pinned")
        city = mei.facts()["city"]
        assert (city.text, city.value, city.pinned) == ("住在林茨\nLives in Linz", "Linz", True)

        page.get_by_text("Forget…").click()
        expect(page.get_by_role("region", name="Destroyed with it")).to_contain_text("Porto")
        assert_usable_on_a_phone_and_by_keyboard(page)
        page.get_by_role("button", name="Forget for good").dblclick()
        expect(page.get_by_role("status")).to_contain_text("Forgotten")
        assert mei.history("city") == []

        page.get_by_role("link", name="Search the archive").click()
        page.get_by_role("textbox", name="Search").fill("花生")
        page.get_by_role("button", name="Search").click()
        page.get_by_role("link", name="花生").first.click()
        expect(page.get_by_role("heading", name="Message")).to_be_visible()
        page.go_back()
        expect(page.get_by_role("region", name="Messages").locator("mark")).to_have_text("花生")
        for tab in ("Conversations", "Memories", "Audit trail", "Health"):
            page.get_by_role("link", name=tab).first.click()
            expect(page).to_have_title(re.compile(tab))
            assert_usable_on_a_phone_and_by_keyboard(page)
        expect(page.get_by_role("main")).to_contain_text("Redis answers" if store_args["redis_url"] else "SQLite")
        page.go_back()
        page.get_by_role("link", name="Archive").click()
        page.get_by_role("link", name="hiking boots").click()
        page.get_by_text("Forget…").click()
        page.get_by_role("button", name="Forget for good").click()
        expect(page.get_by_role("status")).to_contain_text("Forgotten")
        assert [message.text for message in mei.session("wednesday").messages()] == ["Noted."]

        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert "Initech" in download.value.path().read_text(encoding="utf-8")
        assert download.value.suggested_filename.startswith("memory-美_")

    assert complaints == []
    assert [url for url in requests if not url.startswith(address)] == []


def test_a_port_that_cannot_be_had_is_explained(sqlite_memory):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70_000):
            with pytest.raises(InvalidInput, match="any free one"):
                serve(sqlite_memory, port=port, open_browser=False)
