from celery import shared_task
from django.db import transaction

from agents.conversations import tell
from agents.models import Person
from scheduling import clock, status, ticks, workdays
from scheduling.models import Policy
from tools import runtime
from tools.instant import InstantTask

WARN_OF_CALENDAR = "scheduling.warn_of_calendar"


@shared_task(name=ticks.TASK, base=InstantTask)
def tick() -> None:
    runtime.spawn(clock.tick())


@shared_task(name=WARN_OF_CALENDAR)
def warn_of_calendar() -> None:
    """Tell the superusers, once, of a year without an official calendar."""
    if not (year := status.year_without_calendar()):
        return
    with transaction.atomic():
        policy = Policy.stored()
        if Policy.objects.filter(pk=policy.pk, warned_of_year__lt=year).update(warned_of_year=year):
            for admin in Person.objects.filter(is_superuser=True, is_active=True):
                with admin.speaking():
                    tell(admin.pk, workdays.calendar().warning(year))
