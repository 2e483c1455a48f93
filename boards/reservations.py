"""One person at a time changes a board."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import audit
from agents.models import Person
from boards.access import Device
from boards.models import Status


def holder_of(status: Status) -> Person | None:
    held = (
        status.holder and status.holder.is_active and status.held_until and status.held_until > timezone.now()
    )
    return status.holder if held else None


def describe(status: Status, reader: Person) -> str:
    if not (holder := holder_of(status)):
        return ""
    return _("reserved by %(person)s until %(time)s") % {
        "person": holder.get_full_name(),
        "time": f"{timezone.localtime(status.held_until, reader.zone):%Y-%m-%d %H:%M}",
    }


def _locked(device: Device, person: Person, *, override: bool = False) -> Status:
    status = Status.objects.select_for_update().get(board=device.board)
    if holder_of(status) not in (None, person) and not override:
        names = {"board": device.name, "reserved": describe(status, person)}
        raise Refused(_("%(board)s is %(reserved)s. It can still be inspected.") % names, 409)
    return status


@transaction.atomic
def reserve(device: Device, person: Person, minutes: int | None = None) -> datetime:
    """Without `minutes` it is the board's usual time, and never shortens what the person already holds."""
    status = _locked(device, person)
    until = timezone.now() + timedelta(minutes=minutes or device.board.reserve_minutes)
    if not (held := holder_of(status)) or minutes:
        audit.record("board reserved", person, device.name, until=until.isoformat())
    if held and status.held_until and not minutes:
        until = max(until, status.held_until)
    Status.objects.filter(pk=status.pk).update(holder=person, held_until=until)
    return until


@transaction.atomic
def release(device: Device, person: Person) -> bool:
    """The holder may, and so may the board's approvers and superusers."""
    in_charge = person.is_superuser or not person.group_ids.isdisjoint(device.approver_ids)
    status = _locked(device, person, override=in_charge)
    if holder := holder_of(status):
        audit.record("board released", person, device.name, holder=holder.username)
        Status.objects.filter(pk=status.pk).update(holder=None, held_until=None)
    return holder is not None
