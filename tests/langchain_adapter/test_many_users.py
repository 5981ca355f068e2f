import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from langchain_tiered_memory import memory_tools, with_memory
from tests.langchain_adapter.fakes import Model, agent_of, calling, config, stored

USERS = [f"user{n:02}" for n in range(32)]


def names_in(messages):
    return " ".join(sorted(set(re.findall(r"user\d\d", " ".join(message.text for message in messages)))))


def searching_then_naming(messages):
    return names_in(messages) if messages[-1].type == "tool" else calling(c1=("search_memory", {"query": "locker"}))


@pytest.mark.parametrize("kind", ["chain", "agent"])
async def test_32_users_at_once_each_see_only_their_own_memory(open_memory, kind):
    """The model replies with every user's name that it was shown. All use the same conversation ids."""
    memory, together = open_memory(worker=True), threading.Barrier(len(USERS))
    for user in USERS:
        memory.user(user).remember(f"The locker is labelled {user}", key="locker")
    if kind == "chain":
        app = with_memory(Model(names_in), memory)
    else:
        app = (lambda text: {"messages": text}) | agent_of(
            Model(searching_then_naming), memory, tools=memory_tools(memory)
        )

    def ask(user):
        together.wait(60)
        app.invoke("Which locker?", config("threads", user))

    with ThreadPoolExecutor(len(USERS)) as pool:
        list(pool.map(ask, USERS))
    await asyncio.gather(*(app.ainvoke("Which locker?", config("tasks", user)) for user in USERS))

    for thread in ("threads", "tasks"):
        transcripts = [stored(memory, thread, user) for user in USERS]
        assert [each[-1] for each in transcripts] == USERS
        assert {len(each) for each in transcripts} == {2 if kind == "chain" else 4}
