"""/metrics for Prometheus. The figures come from the database, so any web process gives the whole installation's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
lazy from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
lazy from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from agents.api.auth import Bearer
from agents.models import HourlyCount, Process, Turn
from mozi_site.console.spending import PERMISSION

ACTIVE_STATES = ("queued", "running", "waiting")


def active_turns() -> dict[str, int]:
    counted = Counter(Turn.objects.filter(active=True).values_list("state", flat=True))
    return {state: counted[state] for state in ACTIVE_STATES}


class Figures:
    def collect(self) -> Iterator[Any]:
        for name, total in HourlyCount.objects.values_list("name").annotate(Sum("value")).order_by("name"):
            yield CounterMetricFamily(f"mozi_{name}", f"The sum of {name.replace('_', ' ')}", total)
        active = GaugeMetricFamily("mozi_active_turns", "Turns that have not ended", labels=["state"])
        for state, count in active_turns().items():
            active.add_metric([state], count)
        yield active
        processes = GaugeMetricFamily("mozi_processes", "Live processes", labels=["role"])
        for role in ("web", "worker", "beat", "connector"):
            processes.add_metric([role], Process.alive().filter(roles__contains=role).count())
        yield processes


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    person = Bearer()(request)
    if not (person and person.has_perm(PERMISSION)):
        return HttpResponse(status=403 if person else 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(Figures()), content_type=CONTENT_TYPE_LATEST)
