"""Spending as a CSV file."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib.auth.decorators import permission_required
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.models import ModelCall
from bots.models import ApiUse
from tools.spreadsheet import csv_response

PERMISSION = "agents.view_modelcall"

_BREAKDOWNS = {
    "person__groups__name": gettext_lazy("Group"),
    "person__username": gettext_lazy("Person"),
    "agent__name": gettext_lazy("Agent"),
    "job": gettext_lazy("Job"),
    "model": gettext_lazy("Model"),
    "purpose": gettext_lazy("Purpose"),
}


def _day(label: Any, initial: Any) -> forms.DateField:
    return forms.DateField(label=label, initial=initial, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))


class SpendingForm(forms.Form):
    first = _day(gettext_lazy("From"), lambda: timezone.localdate().replace(day=1))
    last = _day(gettext_lazy("To"), timezone.localdate)


@permission_required(PERMISSION, raise_exception=True)
def export(request: HttpRequest) -> HttpResponse:
    form = SpendingForm(request.GET)
    if (
        not form.is_valid()
        or not date(2000, 1, 1) <= form.cleaned_data["first"] <= form.cleaned_data["last"] < date.max
    ):
        return HttpResponseBadRequest(_("Give two dates, the earlier one first."))
    first, last = form.cleaned_data["first"], form.cleaned_data["last"]
    return csv_response(f"spending-{first}-{last}.csv", _lines(first, last))


def _lines(first: date, last: date) -> Iterator[list[Any]]:
    """The same calls once for each breakdown. A person in two groups counts in both."""
    yield [
        _("By"),
        _("Name"),
        _("Calls"),
        _("Input tokens"),
        _("Cached tokens"),
        _("Output tokens"),
        _("Cost"),
        _("Calls with no price"),
    ]
    start, end = (
        timezone.make_aware(datetime.combine(day, time())) for day in (first, last + timedelta(days=1))
    )
    calls = ModelCall.objects.filter(at__gte=start, at__lt=end)
    sums = [
        Count("pk"),
        Sum("input_tokens"),
        Sum("cached_tokens"),
        Sum("output_tokens"),
        Sum("cost", default=0),
        Count("pk", filter=Q(cost=None)),
    ]
    for column, label in _BREAKDOWNS.items():
        totals = calls.values_list(column).annotate(**{f"sum{n}": total for n, total in enumerate(sums)})
        for name, *counted, cost, unpriced in totals.order_by(column):
            yield [label, name or _("(none)"), *counted, round(cost, 6), unpriced]
    used = ApiUse.objects.filter(day__range=(first, last)).values_list("bot__name").annotate(Sum("calls"))
    for name, count in used.order_by("bot__name"):
        yield [_("Platform API"), name, count, "", "", "", "", ""]
