"""A user with something in every tier, and a reader of pages."""

import re
from datetime import timedelta
from html import unescape
from html.parser import HTMLParser

TOKEN = "the-token"
ORIGIN = "http://127.0.0.1:8123"


def seed(memory, clock, user_id="mei"):
    user = memory.user(user_id)
    for session, text in [
        ("monday", "I live in Porto. I work at Acme."),
        ("周二", "我对花生过敏。"),
        ("wednesday", "The hiking boots rubbed my heel."),
        ("thursday", "I moved to Graz."),
    ]:
        clock.advance(timedelta(days=1))
        user.session(session).add([{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}])
        memory.flush()
    user.pin(user.facts()["employer"].id)
    clock.advance(timedelta(days=1))
    user.session("friday").add({"role": "user", "content": "I work at Initech."})
    memory.flush()
    return user


def said(text, role="user", **more):
    return {"role": role, "content": text, **more}


def send(client, route, fields=None, **arguments):
    """Posts one of mei's forms, and gives the page that follows."""
    return Page(client.post(route, params={"user": "mei", **arguments}, data=fields))


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.elements, self.text = [], ""
        self.html = response.text
        self.marks = [unescape(each) for each in re.findall(r"<mark>(.*?)</mark>", self.html, re.DOTALL)]
        self.feed(response.text)

    def __contains__(self, text):
        return " ".join(text.split()) in " ".join(self.text.split())

    def region(self, label):
        """The text of the section with that label."""
        inner = re.search(rf'<section[^>]* aria-label="{label}">(.*?)</section>', self.html, re.DOTALL)[1]
        return unescape(re.sub(r"<[^>]*>", "", inner))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def links(self, **having):
        anchors = [attributes for tag, attributes in self.elements if tag == "a"]
        return [each["href"] for each in anchors if having.items() <= each.items()]
