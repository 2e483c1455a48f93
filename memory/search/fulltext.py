"""The database's own index of each searchable table: FTS5 on SQLite, GIN on PostgreSQL.

It is asked only which rows hold which tokens, so both databases rank alike. A token is a term with its
shelf in front: a search never reads, or learns the frequency of, a word on another shelf.
"""

from collections.abc import Sequence
from typing import Any

import orjson
from django.db import connection, migrations

Condition = Sequence[Sequence[str]]  # a row must hold one token of each group


def token(shelf: str, term: str) -> str:
    return f"{shelf}_{term}"


def create_index(table: str) -> migrations.RunPython:
    """Run it again after a migration for which SQLite rebuilds the table: that drops the triggers."""
    index = f"{table}_index"
    add = f"INSERT INTO {index}(rowid, tokens) VALUES (new.id, new.tokens);"
    remove = f"INSERT INTO {index}({index}, rowid, tokens) VALUES ('delete', old.id, old.tokens);"
    statements = {
        "sqlite": [
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {index} USING fts5(tokens, content='', columnsize=0, "
            "detail=none, tokenize=\"ascii tokenchars '_'\")",
            f"CREATE TRIGGER IF NOT EXISTS {index}_add AFTER INSERT ON {table} BEGIN {add} END",
            f"CREATE TRIGGER IF NOT EXISTS {index}_remove AFTER DELETE ON {table} BEGIN {remove} END",
            f"CREATE TRIGGER IF NOT EXISTS {index}_change AFTER UPDATE OF tokens ON {table} "
            f"BEGIN {remove} {add} END",
        ],
        "postgresql": [
            f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS lexemes tsvector "
            "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(btrim(tokens), ' '))) STORED",
            f"CREATE INDEX IF NOT EXISTS {index} ON {table} USING gin (lexemes) WITH (fastupdate = off)",
        ],
    }

    def create(_apps: Any, editor: Any) -> None:
        for statement in statements[editor.connection.vendor]:
            editor.execute(statement)

    return migrations.RunPython(create, migrations.RunPython.noop)


def matches(table: str, conditions: Sequence[Condition], limit: int) -> list[list[int]]:
    """For each condition, the ids of at most `limit` rows that meet it."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                f"SELECT ARRAY(SELECT id FROM {table} WHERE lexemes @@ wanted LIMIT %s) "
                "FROM unnest(%s::tsquery[]) WITH ORDINALITY AS conditions(wanted, place) ORDER BY place",
                [limit, [_spelled(condition, "'", "&", "|") for condition in conditions]],
            )
            return [ids for (ids,) in cursor.fetchall()]
        found = []
        for condition in conditions:
            cursor.execute(
                f"SELECT json_group_array(rowid) FROM (SELECT rowid FROM {table}_index "
                f"WHERE {table}_index MATCH %s ORDER BY rowid DESC LIMIT %s)",
                [_spelled(condition, '"', "AND", "OR"), limit],
            )
            found.append(orjson.loads(cursor.fetchone()[0]))
        return found


def _spelled(condition: Condition, quote: str, both: str, either: str) -> str:
    # Tokens hold only letters, digits and underscores, so quotes around them are all that is needed.
    groups = (f" {either} ".join(f"{quote}{token}{quote}" for token in group) for group in condition)
    return f" {both} ".join(f"({group})" for group in groups)
