"""The console's charts, from the hourly counts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.models import HourlyCount

Counts = defaultdict[str, float]


def _ratio(part: str, whole: str, scale: float = 1) -> Callable[[Counts], float]:
    return lambda counts: scale * counts[part] / counts[whole] if counts[whole] else 0


MEASURES: list[tuple[StrOrPromise, Callable[[Counts], float], str]] = [
    (_("Turns"), lambda counts: counts["turns"], "{:,.0f}"),
    (_("Failed turns"), lambda counts: counts["failed_turns"], "{:,.0f}"),
    (_("Mean time to first token"), _ratio("first_token_ms", "model_calls", 0.001), "{:.2f} s"),
    (_("Tokens"), lambda counts: counts["input_tokens"] + counts["output_tokens"], "{:,.0f}"),
    (_("Cache hits"), _ratio("cached_tokens", "input_tokens", 100), "{:.0f}%"),
    (_("Spending"), lambda counts: counts["cost"], "{:,.2f}"),
]


@dataclass(frozen=True)
class Bar:
    label: str
    value: str
    percent: int


@dataclass(frozen=True)
class Chart:
    title: StrOrPromise
    total: str
    bars: list[Bar]


def charts(*, by_day: bool) -> list[Chart]:
    """The last 30 days, or the last 24 hours."""
    step, length, pattern = (
        (timedelta(days=1), 30, "%m-%d") if by_day else (timedelta(hours=1), 24, "%m-%d %H:00")
    )

    def label(moment: datetime) -> str:
        return timezone.localtime(moment).strftime(pattern)

    now = timezone.now().replace(minute=0, second=0, microsecond=0)
    buckets = {label(now - step * back): Counts(float) for back in reversed(range(length))}
    whole = Counts(float)
    for hour, name, value in HourlyCount.objects.filter(hour__gt=now - step * length).values_list(
        "hour", "name", "value"
    ):
        if label(hour) in buckets:
            buckets[label(hour)][name] += value
            whole[name] += value
    drawn = []
    for title, measure, style in MEASURES:
        values = {when: measure(counts) for when, counts in buckets.items()}
        highest = max(values.values()) or 1
        bars = [
            Bar(when, style.format(value), round(100 * value / highest)) for when, value in values.items()
        ]
        drawn.append(Chart(title, style.format(measure(whole)), bars))
    return drawn
