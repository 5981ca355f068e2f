"""Short word lists for reading memories: who is meant, and what says nothing of a topic."""

from tiered_memory.language.terms import terms

MYSELF = frozenset({"i", "me", "myself", "我", "用户"})
ALIASES = frozenset({"alias", "aka", "also known as", "same as", "nickname", "is called", "又名", "别名", "昵称"})
THE_USER = ("i", "the user", "我", "用户")
DETERMINER = r"^(?:my|our|the) |^我的?(?=.)"
TASK_FILLER = r"^To do: |^待办：|\(.*\)$|[还得要去把了我]|必须|需要|之?前"
NO_TOPIC = frozenset(
    terms(
        "user today yesterday tomorrow last next week weekend month year ago day night morning went got had made took "
        "like likes not just very new some after 今天 昨天 明天 上周 下周 我去 去了 了一 我们 一个 一家 喜欢 天我 用户"
    )
)
