from celery import shared_task

from boards import access
from tools import runtime
lazy from boards import fleet

REFRESH = "boards.refresh"


@shared_task(name=REFRESH)
def refresh() -> None:
    if monitored := [device for device in access.devices().values() if device.board.monitored]:
        runtime.spawn(fleet.refresh(monitored))
