"""Single rows read and written without the query compiler, for the few statements that every turn runs.

Compiling a query costs Django ten times what running it costs SQLite. These helpers still take columns and
conversions from the model. They send no signals. Everything that is not on that path uses the ORM.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState


def execute(sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, [value.hex if isinstance(value, UUID) else value for value in parameters])
        return cursor.fetchall() if cursor.description else []


@contextmanager
def synced_later() -> Iterator[None]:
    """On SQLite, commit without waiting for the disk. That survives a crash, and the next commit syncs it."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    execute("PRAGMA synchronous=NORMAL")
    try:
        yield
    finally:
        execute("PRAGMA synchronous=FULL")


class Select[M: models.Model]:
    """`Select(Turn, "id = %s")(7)` is `list(Turn.objects.filter(pk=7))`."""

    def __init__(self, model: type[M], where: str, *, lock: bool = False) -> None:
        self._model, self._where, self._lock = model, where, lock

    @functools.cached_property
    def _compiled(self) -> tuple[str, list[str], Any]:
        compiler = self._model._base_manager.order_by().query.get_compiler(DEFAULT_DB_ALIAS)
        sql = f"{compiler.as_sql()[0]} WHERE {self._where}"
        if self._lock and compiler.connection.features.has_select_for_no_key_update:
            sql += " FOR NO KEY UPDATE"  # on SQLite, the transaction already excludes other writers
        columns = [selected[0] for selected in compiler.select]
        names = [column.target.attname for column in columns]
        return (
            sql,
            names,
            functools.partial(compiler.apply_converters, converters=compiler.get_converters(columns)),
        )

    def __call__(self, *parameters: Any) -> list[M]:
        sql, names, convert = self._compiled
        return [self._instance(names, values) for values in convert(execute(sql, *parameters))]

    def _instance(self, names: list[str], values: Any) -> M:
        """As unpickling makes one, which is a tenth of the work of `Model.__init__`."""
        row = self._model.__new__(self._model)
        vars(row).update(zip(names, values, strict=True), _state=ModelState())
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
        return row

    def first(self, *parameters: Any) -> M | None:
        return next(iter(self(*parameters)), None)


@functools.cache
def _insertion(model: type[models.Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns, places = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({places}) RETURNING id", fields


def insert[M: models.Model](row: M) -> M:
    """Save a new row of a model with an automatic id."""
    sql, fields = _insertion(type(row))
    connection = connections[DEFAULT_DB_ALIAS]
    [(row.pk,)] = execute(sql, *(f.get_db_prep_save(f.pre_save(row, add=True), connection) for f in fields))
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def update(row: models.Model, **changes: Any) -> None:
    """Set these fields, in the database and on the instance."""
    connection = connections[DEFAULT_DB_ALIAS]
    fields: list[Any] = [row._meta.get_field(name) for name in changes]
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    values = [
        field.get_db_prep_save(value, connection)
        for field, value in zip(fields, changes.values(), strict=True)
    ]
    execute(f"UPDATE {row._meta.db_table} SET {assignments} WHERE id = %s", *values, row.pk)
    vars(row).update(changes)
