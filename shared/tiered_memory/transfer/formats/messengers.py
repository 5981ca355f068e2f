"""The records that Slack, Discord, Telegram and WeChat are exported as, as plain messages."""

import html
import re
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
_SLACK_SPEECH = (None, "bot_message", "me_message", "file_share", "thread_broadcast")
_SLACK_LINK = re.compile(r"<((?:https?|mailto|tel):[^<>|]+)(?:\|([^<>]*))?>")
_SLACK_ENTITY = re.compile(r"&(?:amp|lt|gt);")
_DISCORD_SPEECH = ("Default", "Reply", "0", "19", "20", "23")  # the last two answer an application's command
_WECHAT_TEXT = "1"


def plain_message(fields: Json) -> Json | None:
    """None for a notice, such as who joined. A record of no messenger comes back as it is."""
    if fields.get("type") == "message" and "ts" in fields and fields.keys() & {"user", "bot_id"}:
        return fields if "role" in fields else _slack(fields)
    author = fields.get("author")
    if isinstance(author, dict) and "discriminator" in author:
        return fields if str(fields.get("type", "Default")) in _DISCORD_SPEECH else None
    if "strcontent" in fields or "StrContent" in fields:
        return _wechat({name.lower(): value for name, value in fields.items()})
    return fields


def is_forwarded(metadata: Mapping[str, Any]) -> bool:
    return "forwarded_from" in metadata


def _slack(fields: Json) -> Json | None:
    """Its blocks repeat the text. The speaker may be named by their id, or by any of their names."""
    if fields.get("subtype") not in _SLACK_SPEECH:
        return None
    profile = fields.get("user_profile") or fields.get("bot_profile")
    speaker = {"id": fields.get("user") or fields.get("bot_id"), "username": fields.get("username")}
    if isinstance(profile, dict):
        speaker |= {name: profile.get(name) for name in ("name", "display_name", "real_name")}
    left_out = ("blocks", "type", "user", "username", "user_profile", "bot_profile")
    message = {name: value for name, value in fields.items() if name not in left_out}
    if isinstance(text := fields.get("text"), str):
        linked = _SLACK_LINK.sub(lambda link: f"{link[2]} ({link[1]})" if link[2] else link[1], text)
        message["text"] = _SLACK_ENTITY.sub(lambda entity: html.unescape(entity[0]), linked)
    return message | {"user": speaker}


def _wechat(fields: Json) -> Json | None:
    """Pictures, stickers and calls have XML for their text. The plainest export tells only who sent and who got."""
    if str(fields.pop("type", _WECHAT_TEXT)) != _WECHAT_TEXT:
        return None
    names = {"name": fields.pop("remark", None), "nickname": fields.pop("nickname", None)}
    if account := fields.pop("sender", None):
        return fields | {"sender": names | {"id": account}}
    return fields | {"issender": None, "sender": fields.get("issender")}
