"""Caches that last until an admin changes something, in this process or any other."""

import functools
import threading
import uuid
from collections.abc import Callable, Hashable
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import signals

from tools import rows


class _Moment(threading.local):
    """Inside one `db()` call the stamp is read once."""

    open = False
    stamp: str | None = None

    def __enter__(self) -> None:
        self.open, self.stamp = True, None

    def __exit__(self, *_exception: object) -> None:
        self.open = False


one_moment = _Moment()


def stamp() -> str:
    if not one_moment.open or one_moment.stamp is None:
        found = rows.execute("SELECT value FROM tools_configurationstamp")
        one_moment.stamp = found[0][0] if found else ""
    return one_moment.stamp


def changed() -> None:
    one_moment.open = False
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


def cached[**P, T](function: Callable[P, T]) -> Callable[P, T]:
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
