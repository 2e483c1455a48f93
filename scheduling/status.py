from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduling import workdays
from scheduling.models import Job
from tools.status import Status


def year_without_calendar() -> int | None:
    """The year that jobs need next, if it has no official data. China's notice comes by December."""
    today = timezone.localdate()
    year = today.year + (today.month == 12)
    in_use = Job.objects.filter(enabled=True, schedule__has_key="days").exists()
    return year if in_use and workdays.calendar().warning(year) else None


def statuses() -> Iterator[Status]:
    if paused := Job.objects.filter(enabled=False, owner__is_active=True).exclude(paused_because="").count():
        link = reverse("admin:scheduling_job_changelist") + "?enabled__exact=0"
        yield Status(_("Jobs"), _("%d paused by Mozi") % paused, "warning", link)
    if year := year_without_calendar():
        link = reverse("admin:scheduling_calendarday_changelist")
        yield Status(_("Working days"), workdays.calendar().warning(year), "warning", link)
