"""From settings to an open store. Every setting is checked before the database is touched."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.models.embedder import load_embedder
from tiered_memory.models.llm import load_llm
from tiered_memory.models.reranker import load_reranker
from tiered_memory.policy import Policy
from tiered_memory.runtime.cache import SizedCache
from tiered_memory.runtime.store import Store
from tiered_memory.storage import schema
from tiered_memory.storage.database import Database
from tiered_memory.storage.redis_cache import RedisCache, check_url

_log = logging.getLogger(__name__)


def open_store(
    *,
    url: object,
    embedder: object,
    llm: object,
    reranker: object,
    redis_url: str | None,
    policy: object,
    migrate: bool | None,
    clock: Callable[[], datetime] | None,
) -> Store:
    policy = Policy.preset(policy or "auto") if isinstance(policy, str | None) else policy
    if not isinstance(policy, Policy):
        raise InvalidInput("policy must be a Policy(...), or the name of a preset such as 'chat'.")
    if clock is not None and not callable(clock):
        raise InvalidInput("clock must be a function that gives the current datetime.")
    if redis_url is not None:
        check_url(redis_url)
    migrate = checks.flag(migrate or False, "migrate")
    models = load_embedder(embedder), load_llm(llm), load_reranker(reranker)
    if models[1] is None and (policy.instructions or policy.profile or tuple(policy.learn_from) != ("user",)):
        # No error: a worker in another process may have the LLM.
        _log.warning(
            "Policy's instructions, profile and learn_from steer a learning LLM, and there is none. Pass llm=."
        )
    database = Database(url)
    try:
        id = schema.prepare(database, migrate=migrate)
    except BaseException:
        database.close()
        raise
    return Store(
        id=id,
        database=database,
        policy=policy,
        clock=clock or (lambda: datetime.now(UTC)),
        embedder=models[0],
        llm=models[1],
        reranker=models[2],
        redis=None if redis_url is None else RedisCache(redis_url, id),
        cache=SizedCache(int(policy.cache_mb * 2**20)),
    )
