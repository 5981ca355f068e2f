"""Who may reach the tables on PostgreSQL. Default privileges can hand each new table to a public REST API."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from tiered_memory.storage.database import Database

# What Supabase, Neon, PostgREST and their like call the roles in which they serve visitors.
_VISITORS = ["anon", "anonymous", "authenticated", "guest", "web_anon"]
_OURS = """
    c.relkind = 'r' AND starts_with(c.relname, 'tm_')
    AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
"""
_TABLES = text(f"SELECT c.oid::regclass::text FROM pg_class c WHERE {_OURS}")
# Under any name, such a role is one that nobody logs in as or inherits from: a gateway switches to it.
_OPEN = text(f"""
    SELECT DISTINCT c.oid::regclass::text AS name, coalesce(quote_ident(r.rolname), 'PUBLIC') AS role,
           r.oid IS NULL OR r.rolname = ANY(:visitors) AS surely
    FROM pg_class c CROSS JOIN aclexplode(c.relacl) granted LEFT JOIN pg_roles r ON r.oid = granted.grantee
    WHERE {_OURS} AND NOT c.relrowsecurity AND granted.grantee <> c.relowner
      AND r.rolname IS DISTINCT FROM current_user
      AND (r.oid IS NULL OR r.rolname = ANY(:visitors) OR NOT (r.rolcanlogin OR r.rolbypassrls OR EXISTS (
          SELECT FROM pg_roles member
          WHERE member.rolcanlogin AND NOT member.rolsuper AND member.oid <> c.relowner
            AND pg_has_role(member.oid, r.oid, 'USAGE'))))
    ORDER BY name, role
""").bindparams(visitors=_VISITORS)
_NEEDED = ["SELECT", "INSERT", "UPDATE", "DELETE"]
# A table that was never granted has no list, and its owner may be another role than the one that migrates.
_ON_TRANSCRIPTS = text(f"""
    SELECT quote_ident(r.rolname) AS role, string_agg(DISTINCT granted.privilege_type, ', ') AS privileges
    FROM pg_class c CROSS JOIN aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) granted
         JOIN pg_roles r ON r.oid = granted.grantee
    WHERE {_OURS} AND c.relname = 'tm_messages' AND granted.privilege_type = ANY(:needed)
      AND (NOT c.relrowsecurity OR r.oid = c.relowner)
    GROUP BY r.rolname
""").bindparams(needed=_NEEDED)
_CLOSED = text(f"""
    SELECT DISTINCT c.oid::regclass::text AS name, quote_ident(current_user) AS role
    FROM pg_class c CROSS JOIN unnest(CAST(:needed AS text[])) privilege
    WHERE {_OURS} AND c.relname NOT IN ('tm_version', 'tm_store') AND NOT has_table_privilege(c.oid, privilege)
    ORDER BY name
""").bindparams(needed=_NEEDED)


def tables(connection: Connection) -> set[str]:
    return set(connection.execute(_TABLES).scalars())


def extend_grants(connection: Connection, *, old: Collection[str]) -> None:
    """Whoever could use all transcripts before an upgrade can use the new tables too, or the application would stop."""
    if old and (new := sorted(tables(connection) - set(old))):
        for grant in connection.execute(_ON_TRANSCRIPTS).all():
            connection.exec_driver_sql(f"GRANT {grant.privileges} ON {', '.join(new)} TO {grant.role}")


def close_new_tables(connection: Connection, *, old: Collection[str]) -> None:
    """Take back what default privileges gave to visitors. Grants on the old tables may be meant, and stay."""
    for grant in connection.execute(_OPEN).all():
        if grant.surely and grant.name not in old:
            connection.exec_driver_sql(f"REVOKE ALL ON {grant.name} FROM {grant.role}")


def exposure(database: Database) -> tuple[list[str], list[str]]:
    """The tables that are open to visitors, and those roles, as SQL names them."""
    if database.is_sqlite:
        return [], []
    grants = database.read(lambda connection: connection.execute(_OPEN).all())
    return sorted({grant.name for grant in grants}), sorted({grant.role for grant in grants})


def missing_grant(database: Database) -> str | None:
    """The statement that gives this role what it lacks."""
    closed = database.read(lambda connection: connection.execute(_CLOSED).all())
    if not closed:
        return None
    return f"GRANT {', '.join(_NEEDED)} ON {', '.join(each.name for each in closed)} TO {closed[0].role};"


def is_read_only(database: Database) -> bool:
    """As a standby is, and a server whose host has stopped all writes because its disk is nearly full."""
    return database.read(lambda connection: connection.exec_driver_sql("SHOW transaction_read_only").scalar()) == "on"
