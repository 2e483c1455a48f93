"""Beat's tick, and the extra one for a job that cannot wait for it."""

import logging
from datetime import datetime

from celery import current_app
from django.db import transaction
from django.utils import timezone
from kombu.exceptions import OperationalError

log = logging.getLogger(__name__)

TASK = "scheduling.tick"
SECONDS = 4
LOOK_AHEAD_SECONDS = SECONDS + 1


def is_near(moment: datetime) -> bool:
    return (moment - timezone.now()).total_seconds() <= LOOK_AHEAD_SECONDS


def send_on_commit() -> None:
    def send() -> None:
        try:
            current_app.send_task(TASK, ignore_result=True, retry=False)
        except OperationalError as error:
            log.warning("The broker is down, so a job waits for beat: %s", error)

    transaction.on_commit(send, robust=True)
