"""A table's rows as JSON that means the same on SQLite and on PostgreSQL."""

import base64
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

from tools.secrets import SecretField

Table = type[models.Model]

BATCH_BYTES = 2 * 2**20
# These stay the text that is stored: a secret is not decrypted, and JSON's null differs from SQL's.
_AS_STORED = (SecretField, models.JSONField)
_NATIVE = (models.IntegerField, models.BooleanField, models.CharField, models.TextField, *_AS_STORED)
_ESCAPE = re.compile(r"\\\\|\\u0000")


def fields_of(table: Table) -> dict[str, models.Field[Any, Any]]:
    return {
        str(field.column): field
        for field in table._meta.local_fields
        if field.concrete and not getattr(field, "generated", False)
    }


def dump(table: Table) -> Iterator[list[bytes]]:
    """Batches of lines. Raises WrongKey, because a backup whose key opens no secret would be worthless."""
    fields = list(fields_of(table).values())
    selected = [
        Cast(f.attname, models.TextField()) if isinstance(f, _AS_STORED) else f.attname for f in fields
    ]
    secrets = [(place, field) for place, field in enumerate(fields) if isinstance(field, SecretField)]
    holds_files = any(isinstance(field, models.BinaryField) and not field.null for field in fields)
    batch, size = list[bytes](), 0
    for row in table._base_manager.order_by("pk").values_list(*selected).iterator(1 if holds_files else 200):
        for place, field in secrets:
            field.from_db_value(row[place])
        batch.append(orjson.dumps(row, _plain, orjson.OPT_APPEND_NEWLINE))
        if (size := size + len(batch[-1])) > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _plain(value: object) -> object:
    match value:
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case array():
            return value.tolist()
        case timedelta():
            return duration_iso_string(value)
    return str(value)


def load(table: Table, columns: Sequence[str], lines: Iterable[bytes]) -> None:
    """Insert them as they are: no default is filled in, and no signal is sent."""
    fields, quote = fields_of(table), connection.ops.quote_name
    readers = [(place, read) for place, name in enumerate(columns) if (read := _reader(fields[name]))]
    refuses_nul = connection.features.prohibits_null_characters_in_text_exception

    def values(line: bytes) -> list[Any]:
        row: list[Any] = orjson.loads(line)
        if refuses_nul and b"\\u0000" in line:
            row = [_without_nul(fields[name], value) for name, value in zip(columns, row, strict=True)]
        for place, read in readers:
            if row[place] is not None:
                row[place] = read(row[place])
        return row

    target = f"{quote(table._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for line in lines:
                    copy.write_row(values(line))
        else:
            places = ", ".join(["%s"] * len(columns))
            cursor.cursor.executemany(f"INSERT INTO {target} VALUES ({places})", map(values, lines))


def _reader(field: Any) -> Callable[[Any], Any] | None:
    while field.is_relation:
        field = field.target_field
    database = connections[DEFAULT_DB_ALIAS]
    if isinstance(field, _NATIVE):
        return None
    return lambda value: field.get_db_prep_save(field.to_python(value), database)


def _without_nul(field: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if isinstance(field, models.JSONField):
        return _ESCAPE.sub(lambda match: match[0].replace("0000", "fffd"), value)
    return value.replace("\0", "\ufffd")
