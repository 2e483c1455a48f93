"""Celery tasks that only wake a worker. The database says what there is to do, so one may be lost."""

import logging

from celery import Task, current_app
from django.db import transaction
from kombu.exceptions import OperationalError

log = logging.getLogger(__name__)


class InstantTask(Task):  # type: ignore[type-arg]
    """It only hands work to the loop. The worker runs it at once, never behind slow tasks."""


def send_on_commit(task: str, *arguments: object) -> None:
    def send() -> None:
        try:
            current_app.send_task(task, arguments, ignore_result=True, retry=False)
        except OperationalError as error:
            log.warning("The broker is down, so %s waits for its next regular run: %s", task, error)

    transaction.on_commit(send, robust=True)
