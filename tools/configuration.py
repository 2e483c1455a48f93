"""Caches that last until an admin changes something, in this process or any other."""

import functools
import uuid
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

from django.apps import apps
from django.db import connection, models
from django.db.models import signals

P = ParamSpec("P")
T = TypeVar("T")


def stamp() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT value FROM tools_configurationstamp")
        row = cursor.fetchone()
    return row[0] if row else ""


def changed() -> None:
    model = apps.get_model("tools.ConfigurationStamp")  # by name: this app's models import this module
    model.objects.bulk_create(
        [model(pk=1, value=uuid.uuid4().hex)],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["value"],
    )


def _on_change(update_fields: Any = None, action: str = "post", **_kwargs: Any) -> None:
    if update_fields != {"last_login"} and action.startswith("post"):
        changed()


def watch(*watched: type[models.Model]) -> None:
    """Saving or deleting these models ends every cache. QuerySet.update() does not."""
    for model in watched:
        signals.post_save.connect(_on_change, model)
        signals.post_delete.connect(_on_change, model)
        for field in model._meta.local_many_to_many:
            signals.m2m_changed.connect(_on_change, field.remote_field.through)


def cached(function: Callable[P, T]) -> Callable[P, T]:
    """Remember the result for each set of arguments. It is shared between threads, so never change it."""
    results: dict[Hashable, tuple[str, T]] = {}

    @functools.wraps(function)
    def lookup(*args: P.args, **kwargs: P.kwargs) -> T:
        key, current = (args, *kwargs.items()), stamp()
        known = results.get(key)
        if known is None or known[0] != current:
            known = results[key] = (current, function(*args, **kwargs))
        return known[1]

    return lookup
