"""Beat's tick, and the extra one for a job that cannot wait for it."""

from datetime import datetime

from django.utils import timezone

from tools import instant

TASK = "scheduling.tick"
SECONDS = 4
LOOK_AHEAD_SECONDS = SECONDS + 1


def is_near(moment: datetime) -> bool:
    return (moment - timezone.now()).total_seconds() <= LOOK_AHEAD_SECONDS


def send_if_near(moment: datetime) -> None:
    if is_near(moment):
        instant.send_on_commit(TASK)
