"""The database as a whole: one moment of it, its schema at a given set of migrations, and its counters."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _

from agents.models import Process
from mozi_site.backup.archive import BackupError
from mozi_site.backup.rows import Table
from tools.models import ConfigurationStamp
from tools.rows import execute

Migrations = list[tuple[str, str]]

_NO_IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = 0"


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read within this sees the same moment, and no writer waits for it."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            execute(_NO_IDLE_LIMIT)
            yield
        return
    execute("BEGIN DEFERRED")  # atomic() would take the write lock
    try:
        yield
    finally:
        execute("ROLLBACK")


def applied_migrations() -> Migrations:
    loader = MigrationLoader(connection)
    return sorted(key for key in loader.applied_migrations if key[0] in loader.migrated_apps)


def schema_at(migrations: Migrations) -> Apps:
    """The models as these migrations left them, which may be an earlier release's."""
    loader = MigrationLoader(None)
    if unknown := [key for key in migrations if key not in loader.graph.nodes]:
        raise BackupError(
            _(
                "This data is from a later release of Mozi: it needs the migration "
                "%(name)s. Upgrade Mozi first."
            )
            % {"name": ".".join(unknown[0])}
        )
    return loader.project_state(migrations).apps


def tables_of(schema: Apps) -> dict[str, Table]:
    found = schema.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


def holds_data() -> bool:
    """Whether there is more than a server leaves that was started and never set up."""
    own = {model._meta.db_table for model in apps.get_models() if model._meta.app_label in settings.MOZI_APPS}
    own -= {Process._meta.db_table, ConfigurationStamp._meta.db_table}
    present = own.intersection(connection.introspection.table_names())
    return any(execute(f'SELECT 1 FROM "{table}" LIMIT 1') for table in present)


@contextmanager
def replaced(migrations: Migrations, tables: Collection[str]) -> Iterator[None]:
    """One transaction, which starts with empty tables as these migrations make them."""
    on_postgres = connection.vendor == "postgresql"
    prefixes = ("django_", *(f"{app.label}_" for app in apps.get_app_configs()))
    with connection.constraint_checks_disabled(), transaction.atomic():
        if on_postgres:
            execute(_NO_IDLE_LIMIT)
        # In order of name, so that a full-text index goes before the tables that SQLite keeps for it.
        for table in sorted(connection.introspection.table_names()):
            if table.startswith(prefixes) or table in tables:
                execute(f'DROP TABLE IF EXISTS "{table}"{" CASCADE" if on_postgres else ""}')
        executor = MigrationExecutor(connection)
        whole = executor.migration_plan(executor.loader.graph.leaf_nodes())
        executor.migrate(
            migrations, [step for step in whole if (step[0].app_label, step[0].name) in migrations]
        )
        if on_postgres:
            execute("SET CONSTRAINTS ALL DEFERRED")  # a migration that adds a foreign key makes it immediate
        for table in tables:
            execute(f'DELETE FROM "{table}"')  # what migrations put there is in the archive too
        yield


def _counted(tables: Mapping[str, Table]) -> dict[str, str]:
    keys = {name: table._meta.pk for name, table in tables.items()}
    return {name: str(key.column) for name, key in keys.items() if isinstance(key, models.AutoField)}


def last_ids(tables: Mapping[str, Table]) -> dict[str, int]:
    """The highest id that each table has ever given out, whether or not that row is still there."""
    if connection.vendor == "postgresql":
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
        return {name: execute(query, name, key)[0][0] or 0 for name, key in _counted(tables).items()}
    given = dict(execute("SELECT name, seq FROM sqlite_sequence"))
    return {name: given.get(name, 0) for name in _counted(tables)}


def continue_ids(tables: Mapping[str, Table], last: Mapping[str, int]) -> None:
    for name, key in _counted(tables).items():
        if not (highest := max(last.get(name, 0), execute(f'SELECT MAX("{key}") FROM "{name}"')[0][0] or 0)):
            continue
        if connection.vendor == "postgresql":
            execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", name, key, highest)
        else:
            execute("DELETE FROM sqlite_sequence WHERE name = %s", name)
            execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", name, highest)
