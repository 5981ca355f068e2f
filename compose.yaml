# PostgreSQL with pgvector, and Redis, for development. Both listen on this machine only.
#
#   docker compose up --detach --wait
#   export TIERED_MEMORY_URL=postgresql://memory:memory@localhost:5432/memory
#   export TIERED_MEMORY_REDIS_URL=redis://localhost:6379/0
#
# For `make test`, put the same URLs in TIERED_MEMORY_TEST_POSTGRES_URL and TIERED_MEMORY_TEST_REDIS_URL.
name: tiered-memory

services:
  postgres:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: memory
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-memory}
      POSTGRES_DB: memory
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=memory]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    # Only a cache: it writes nothing to disk, and evicts when full.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  postgres:
