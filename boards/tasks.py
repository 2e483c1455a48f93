from celery import shared_task

from boards import access
from tools import runtime

REFRESH = "boards.refresh"


@shared_task(name=REFRESH)
def refresh() -> None:
    if monitored := [device for device in access.devices().values() if device.board.monitored]:
        from boards import fleet

        runtime.spawn(fleet.refresh(monitored))
