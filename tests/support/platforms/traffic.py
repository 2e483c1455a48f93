"""What the tests of bots share."""

from agents.models import Turn
from bots.models import Delivery, Inbound
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually

WRITE = Say(calls=[Call("write_file", {"path": "note.txt", "content": "x"})])


def settled():
    """Nothing is left to read, run or send."""
    eventually(
        lambda: (
            not (
                Inbound.objects.filter(state__in=["received", "command"]).exists()
                or Turn.objects.filter(state__in=["queued", "running"]).exists()
                or Delivery.objects.filter(state="pending").exists()
            )
        )
    )
