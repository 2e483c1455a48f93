"""Figures for charts and metrics. They are summed in memory and stored by the sweep, so a turn pays no write.

A crash loses the last two seconds of them. Spending itself is in ModelCall.
"""

import threading
from collections import defaultdict

from django.db import connection, transaction
from django.utils import timezone

from tools import rows

_ADD = (
    "INSERT INTO agents_hourlycount (hour, name, value) VALUES (%s, %s, %s) "
    "ON CONFLICT (hour, name) DO UPDATE SET value = agents_hourlycount.value + excluded.value"
)
_lock = threading.Lock()
_unstored: defaultdict[str, float] = defaultdict(float)


def add(**amounts: float) -> None:
    def count() -> None:
        with _lock:
            for name, amount in amounts.items():
                _unstored[name] += amount

    transaction.on_commit(count)


def store() -> None:
    with _lock:
        amounts = sorted(_unstored.items())
        _unstored.clear()
    if amounts:
        hour = connection.ops.adapt_datetimefield_value(
            timezone.now().replace(minute=0, second=0, microsecond=0)
        )
        with transaction.atomic():
            for name, amount in amounts:
                rows.execute(_ADD, hour, name, amount)
