"""Tables, migrations, queries and the Redis cache: the only place with SQL. Private."""
