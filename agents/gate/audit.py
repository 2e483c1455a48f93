from typing import Any

from agents.models import AuditEvent, Conversation, Person
from agents.profile import profile_of


def record(
    action: str, person: Person | None, subject: str, conversation: Conversation | None = None, **details: Any
) -> AuditEvent:
    """Write to the audit log. Call it in the transaction that the action depends on, before it takes effect."""
    profile = profile_of(conversation.agent_id) if conversation else None
    if profile and subject in profile.private_tools:
        details.pop("arguments", None)
    return AuditEvent.objects.create(
        action=action,
        actor=person.username if person else "",
        subject=subject[:200],
        agent=profile.agent.name if profile else "",
        conversation_id=(conversation.root_id or conversation.pk) if conversation else None,
        details=details,
    )
