"""What the other processes of a fault test do: `python -m tests.faults.actors ACTOR URL REDIS_URL [ARGUMENT…]`."""

import os
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.faults.intact import notes, said, say_each, transcript
from tests.support.misbehaving import MoodyEmbedder
from tests.support.processes import started
from tiered_memory import StorageUnavailable, TieredMemory
from tiered_memory.testing import HashEmbedder, ManualClock


def actor(function, store_args, *arguments):
    store = (store_args["url"], store_args["redis_url"] or "")
    return started("-m", "tests.faults.actors", function.__name__, *store, *arguments)


@contextmanager
def at_once(function, store_args, names):
    """One process for each name. They start their work together, when all have finished importing."""
    with ExitStack() as stack:
        processes = [stack.enter_context(actor(function, store_args, name)) for name in names]
        for process in processes:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
        for process in processes:
            print(file=process.stdin, flush=True)
        yield processes


def _wait_for_the_others():
    print("ready", flush=True)
    input()


def open_and_write_on_two_threads(open_memory, name):
    _wait_for_the_others()
    with open_memory(worker=True) as memory, ThreadPoolExecutor() as pool:
        chat = memory.user("ana").session("chat")
        list(pool.map(lambda thread: say_each(chat, notes(name + thread, 15)), "ab"))
        print(memory.id)


def write_pairs_until_killed(open_memory, name):
    chat = open_memory(worker=True).user("ana").session("chat")
    for number in range(0, 100_000, 2):
        chat.add([said(text) for text in notes(name, 2, number)])
        print("acknowledged", flush=True)


def move_until_killed(open_memory):
    ana = open_memory().user("ana")
    for number in range(100_000):
        ana.remember(f"Lives in town{number}", key="city")
        print("acknowledged", flush=True)


def hang_in_a_job(open_memory):
    embedder = MoodyEmbedder()
    embedder.fault = "hangs"
    memory = open_memory(embedder=embedder, worker=True)
    embedder.hanging.wait()
    print("in a job", flush=True)
    threading.Event().wait()
    memory.close()


def exit_without_closing(open_memory):
    embedder = MoodyEmbedder()
    embedder.fault = "hangs"
    chat = open_memory(embedder=embedder, worker=True).user("ana").session("chat")
    say_each(chat, notes("a", 5))
    embedder.hanging.wait()


def fork_while_busy(open_memory):
    """Three children write beside a thread of the parent, and then each finishes the background work."""
    with open_memory(worker=True) as memory, ThreadPoolExecutor() as pool:
        chat = memory.user("ana").session("chat")
        chat.context("warms the pool, the caches and the embedder's thread")
        writing = pool.submit(say_each, chat, notes("parent", 60))
        children = []
        for name in "abc":
            if (child := os.fork()) == 0:
                signal.alarm(100)
                say_each(chat, notes(name, 10))
                assert memory.flush(timeout=60)
                assert memory.user("ana").recall(f"{name}x3")[0].text == f"note {name}x3"
                memory.close()
                os._exit(0)
            children.append(child)
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
        writing.result()
        chat.add(said("note afterwards"))


def fill_the_disk(open_memory):
    """A limit on file size makes writes fail as a full disk does, and needs no privilege."""
    with open_memory() as memory:
        chat = memory.user("ana").session("chat")
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, unlimited[1]))
        try:
            for text in notes("a", 10_000):
                chat.add(said(text))
                print(text)
        except StorageUnavailable as error:
            assert "full" in str(error) and "Nothing of this call was written" in str(error), error
        else:
            raise AssertionError("the disk never filled")
        assert transcript(memory) and chat.context("Do reads still work?").messages
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        chat.add(said("note afterwards"))
        print("note afterwards")


def _main(name, url, redis_url, *arguments):
    def open_memory(**overrides):
        defaults = {"embedder": HashEmbedder(), "clock": ManualClock(), "worker": False}
        return TieredMemory(url, redis_url=redis_url or None, **defaults | overrides)

    globals()[name](open_memory, *arguments)


if __name__ == "__main__":
    _main(*sys.argv[1:])
