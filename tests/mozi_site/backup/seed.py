"""Run inside an installation: `fill()` gives every table rows, and `describe()` reads them all back."""

import json
from array import array
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count
from uuid import uuid4

from django.apps import apps
from django.db import IntegrityError, connection, models, transaction

from agents.models import Agent, Person, Space
from memory import memories
from memory.models import Memory
from memory.models.base import VectorField
from tools.secrets import SecretField, SecretMapField

NUMBERS = count(1)
MOMENT = datetime(2020, 2, 29, 23, 59, 59, 123456, UTC)
SAMPLES = {
    SecretMapField: lambda n: {"key": f"密钥{n}"},
    SecretField: lambda n: f"secret-{n}",
    VectorField: lambda n: [0.1, -2.5, n],
    models.JSONField: lambda n: {"文": [n, 2**70, 0.1, None, "\\u0000"]},
    models.BinaryField: lambda n: bytes(range(256)),
    models.DateTimeField: lambda n: MOMENT + timedelta(microseconds=n),
    models.DateField: lambda n: MOMENT.date() + timedelta(days=n),
    models.DurationField: lambda n: timedelta(days=1, microseconds=n),
    models.DecimalField: lambda n: Decimal("12.25"),
    models.FloatField: lambda n: 0.1,
    models.UUIDField: lambda n: uuid4(),
    models.GenericIPAddressField: lambda n: "10.0.0.7",
    models.IntegerField: lambda n: n,
    models.BooleanField: lambda n: True,
    models.TextField: lambda n: f"机械臂 {n}\t\\N '\"\r\n%s 🦾",
    models.CharField: lambda n: f"x{n}",
}


def tables():
    return [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]


def fill():
    """A made-up row for each table that is still empty, so that a new model is covered unasked."""
    for model in tables():
        row_of(model)
    Space.objects.create(agent=Agent.objects.first(), person=Person.objects.create(username="gone")).delete()


def row_of(model):
    if row := model._base_manager.order_by("pk").first():
        return row
    fields = [f for f in model._meta.concrete_fields if not isinstance(f, models.AutoField)]
    required = {f.attname: value_of(f) for f in fields if not (f.null or f.has_default())}
    optional = [f for f in fields if f.attname not in required and not (f.is_relation or f.choices)]
    links = [f for f in fields if f.is_relation and f.null and f.related_model is not model]
    for extra in (optional, [], *([link] for link in links)):  # until the table's constraints are met
        values = required | {field.attname: value_of(field) for field in extra if known(field)}
        try:
            with transaction.atomic():
                return model._base_manager.bulk_create([model(**values)])[0]
        except IntegrityError:
            continue
    raise AssertionError(f"No row could be made for {model}")


def known(field):
    return field.is_relation or isinstance(field, tuple(SAMPLES))


def value_of(field):
    if field.is_relation:
        return row_of(field.related_model).pk
    if field.choices:
        return field.flatchoices[0][0]
    return next(make for kind, make in SAMPLES.items() if isinstance(field, kind))(next(NUMBERS))


def describe():
    def plain(value):
        return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)

    found = {}
    for model in tables():
        found[model._meta.label] = rows = list(model._base_manager.order_by("pk").values())
        for row in rows:
            if row.get("vector") is not None:
                row["vector"] = array("f", row["vector"]).tobytes()
    with transaction.atomic():
        shelves = list(Memory.objects.values_list("shelf", flat=True))
        found["search"] = [m.text for m in memories.search(shelves, memories.Query("扭矩"), 5)]
        transaction.set_rollback(True)
    print(json.dumps({"vendor": connection.vendor, **found}, default=plain))
