from celery import shared_task

from memory import background
from tools import runtime
from tools.instant import InstantTask


@shared_task(name=background.WAKE, base=InstantTask)
def wake(kind: str) -> None:
    runtime.call_soon(background.ring, kind)
