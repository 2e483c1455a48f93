"""How far a message has got, read from the records that its handling left anyway."""

from dataclasses import dataclass
from typing import Literal

from django.utils.translation import gettext as _

from agents.models import Turn
from bots.models import Delivery, Inbound


@dataclass(frozen=True)
class Stage:
    name: str
    level: Literal["success", "info", "warning", "danger"] = "info"
    reason: str = ""


def stage_of(inbound: Inbound) -> Stage:
    if inbound.state == Inbound.State.RECEIVED and inbound.contact_id and not inbound.reason:
        return Stage(inbound.get_state_display(), reason=_("Its files or its quote are being fetched."))
    if inbound.state != Inbound.State.ACCEPTED:
        stopped = inbound.state in (Inbound.State.REFUSED, Inbound.State.IGNORED)
        return Stage(inbound.get_state_display(), "warning" if stopped else "info", inbound.reason)
    message = inbound.message
    turn = message.turn if message else None
    if message and message.position is None:
        return Stage(_("Queued"), reason=_("It waits for the running turn's next step."))
    if turn and turn.state != Turn.State.DONE:
        return Stage(
            turn.get_state_display(), "danger" if turn.state == Turn.State.FAILED else "info", turn.error
        )
    answers = list(Delivery.objects.filter(message__turn=turn) if turn else inbound.deliveries.all())
    if not answers:
        return Stage(inbound.get_state_display(), "success")
    if late := next((answer for answer in answers if answer.state != Delivery.State.DELIVERED), None):
        level: Literal["danger", "warning"] = "danger" if late.state == Delivery.State.FAILED else "warning"
        return Stage(_("Answered: %(state)s") % {"state": late.get_state_display()}, level, late.error)
    return Stage(_("Delivered"), "success")
