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


@contextmanager
def inspector(path):
    arguments = ["--url", path, "--embedder", "none", "inspect", "--no-browser"]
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


def test_an_operator_sees_tries_mends_and_exports(open_store, clock, tmp_path):
    path = str(tmp_path / "memory.db")
    memory = open_store(path, embedder=None)
    mei = seed(memory, clock, USER_ID)
    mei.remember("<img src=x onerror=alert(1)>" + "long" * 200, key="note")
    requests, complaints = [], []

    with browser_page() as page, inspector(path) as address:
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
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 380

        page.get_by_role("button", name="Accept").click()
        expect(page.get_by_role("status")).to_contain_text("accepted")
        assert "Initech" in mei.facts()["employer"].text

        tiers[1].get_by_role("link", name="Graz").click()
        page.get_by_text("Correct…").click()
        page.get_by_label("The right wording").fill("住在林茨\nLives in Linz")
        page.get_by_role("button", name="Save correction").click()
        page.get_by_role("button", name="Pin").click()
        expect(page.get_by_role("status")).to_contain_text("Pinned")
        assert (mei.facts()["city"].text, mei.facts()["city"].pinned) == ("住在林茨\nLives in Linz", True)

        page.get_by_text("Forget…").click()
        page.get_by_role("button", name="Forget for good").click()
        expect(page.get_by_role("status")).to_contain_text("Forgotten")
        assert mei.history("city") == []

        page.get_by_role("link", name="Search the archive").click()
        page.get_by_role("textbox", name="Search").fill("花生")
        page.get_by_role("button", name="Search").click()
        page.get_by_role("link", name="花生").first.click()
        expect(page.get_by_role("main")).to_contain_text("我对花生过敏。")
        page.get_by_role("link", name="Archive").click()
        page.get_by_role("link", name="hiking boots").click()
        page.get_by_text("Forget…").click()
        page.get_by_role("button", name="Forget for good").click()
        expect(page.get_by_role("status")).to_contain_text("Forgotten")
        assert [message.text for message in mei.session("wednesday").messages()] == ["Noted."]

        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert "Initech" in download.value.path().read_text(encoding="utf-8")

    assert complaints == []
    assert [url for url in requests if not url.startswith(address)] == []


def test_a_port_that_cannot_be_had_is_explained(sqlite_memory):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70_000):
            with pytest.raises(InvalidInput, match="any free one"):
                serve(sqlite_memory, port=port, open_browser=False)
