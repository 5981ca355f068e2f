"""What logs call their fields and their speakers, in the order of preference."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_FIELDS = {
    "role": "role senderrole authorrole speaker sender from author who 角色 发送者 发送人 发言人 说话人 type",
    "role_type": "roletype",
    "account": "username userlogin nickname displayname fromname 用户名 昵称",
    "instruction": "instruction 指令",
    "rejected": "rejected nonpreferredoutput",
    "memory": "memory",
    "content": "content text message messagetext messagecontent body utterance msg 内容 消息 消息内容 文本 正文 value "
    "strcontent",
    "question": "question prompt usermessage userinput query input human user 问题 提问 用户",
    "answer": "answer response chosen completion reply assistantmessage botresponse output assistant bot ai "
    "回答 回复 答案 助手 preferredoutput",
    "time": "at referencetime timestamp createdat createtime createdtime created datetime sentat sent time ts "
    "时间 发送时间 创建时间 时间戳",
    "date": "date 日期",
    "session": "sessionid session conversationid conversation threadid threaduuid thread chatid chat "
    "会话id 会话 对话id 对话",
    "id": "id messageid msgid uuid 消息id",
    "name": "name sendername authorname",
    "user_id": "userid 用户id",
    "tool_calls": "toolcalls",
    "tool_call_id": "toolcallid",
    "metadata": "metadata",
}
_MEANINGS = {name: (meaning, rank) for meaning, names in _FIELDS.items() for rank, name in enumerate(names.split())}
_TRADITIONAL_TEXTS = {"內容", "訊息", "訊息內容", "消息內容", "問題", "提問"}
"""Only beside one of these are the other names read in traditional characters: a time would change a message's id."""
_SIMPLIFIED = str.maketrans("內訊問題戶發傳說話時間創會對稱暱覆", "内消问题户发发说话时间创会对称昵复")
_ROLES = {
    "user": "user human customer client visitor 用户 用戶 客户 顾客 访客",
    "assistant": "assistant ai bot chatbot agent model gpt chatgpt 助手 助理 客服 机器人",
    "system": "system developer 系统",
    "tool": "tool function 工具",
}
ROLES = {label: role for role, labels in _ROLES.items() for label in labels.split()}
_NOTE_DATES = "date created createdat datecreated creationdate published pubdate 日期 创建时间 创建日期"
SPEAKER_OR_QUESTION = ("user", "用户")
"""Beside a text, such a field says who wrote it."""
NOTE_DATES = tuple(_NOTE_DATES.split())
"""In a note's front matter."""
_LONGEST_NAME = 100


def plain(name: str) -> str:
    """Without letter case, spaces and punctuation."""
    return _plain(name) if len(name) <= _LONGEST_NAME else ""


@lru_cache(1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def label(speaker: str) -> str:
    """Messengers put unseen marks of direction around a name or a number."""
    return unicodedata.normalize("NFKC", speaker).casefold().strip().strip("\u200e\u202a\u202c").rstrip(":.")


def meanings(names: Iterable[str]) -> dict[str, list[str]]:
    """For each meaning, the names that may have it, the likeliest first."""
    keys = [(name, _key(name)) for name in names]
    if any(key in _TRADITIONAL_TEXTS for _, key in keys):
        keys = [(name, key.translate(_SIMPLIFIED)) for name, key in keys]
    found: dict[str, list[str]] = {}
    for (meaning, _), name in sorted((_MEANINGS[key], name) for name, key in keys if key in _MEANINGS):
        found.setdefault(meaning, []).append(name)
    return found


def _key(name: str) -> str:
    key = plain(name)
    return key[:-3] if key.endswith("utc") else key
