"""A user with something in every tier, and a reader of pages."""

from datetime import timedelta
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


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.elements, self.text = [], ""
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def links(self, **having):
        anchors = [attributes for tag, attributes in self.elements if tag == "a"]
        return [each["href"] for each in anchors if having.items() <= each.items()]
