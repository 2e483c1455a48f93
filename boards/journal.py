"""Each command and file access on a board, in the audit log under the board's name."""

from typing import Any

from agents.gate import audit
from agents.models import Approval, AuditEvent
from agents.turns.calls import turn_of
from tools.base import Context
from tools.redaction import redact
from tools.runtime import db
from tools.text import storable

KEPT_CHARACTERS = 30_000


class Journal:
    def __init__(self, context: Context, subject: str) -> None:
        self._context, self._subject = context, subject

    async def add(self, action: str, outcome: str = "", **details: Any) -> int:
        return await db(self._add, action, outcome, details)

    def _add(self, action: str, outcome: str, details: dict[str, Any]) -> int:
        context, turn = self._context, turn_of(self._context)
        approvals = Approval.objects.filter(turn=context.turn_id, call_id=context.call_id, state="approved")
        if approver := approvals.values_list("decided_by__username", flat=True).last():
            details["approved_by"] = approver
        details = {name: _kept(value) if isinstance(value, str) else value for name, value in details.items()}
        event = audit.record(action, turn.person, self._subject, turn.conversation, **details)
        if outcome:
            AuditEvent.objects.filter(pk=event.pk).update(outcome=_kept(outcome))
        return event.pk

    async def begin(self, action: str, **details: Any) -> int:
        """Written before a change starts, so that a crash leaves a true record."""
        return await self.add(action, "[Outcome unknown: it started, and no ending was recorded]", **details)

    async def end(self, event_id: int, outcome: str) -> None:
        await db(AuditEvent.objects.filter(pk=event_id).update, outcome=_kept(outcome))


def _kept(text: str) -> str:
    text, half = redact(storable(text)), KEPT_CHARACTERS // 2
    return text if len(text) <= KEPT_CHARACTERS else f"{text[:half]}\n[…]\n{text[-half:]}"
