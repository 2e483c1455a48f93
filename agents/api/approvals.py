from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Schema
from ninja.pagination import paginate

from agents.api.auth import caller
from agents.gate import approvals
from agents.models import Approval

router = Router(tags=["approvals"])


class ApprovalOut(Schema):
    id: int
    tool: str
    arguments: dict[str, Any]
    preview: str
    requester: str
    conversation: UUID | None
    can_remember: bool
    state: str
    expires_at: datetime

    @staticmethod
    def resolve_requester(approval: Approval) -> str:
        return approval.requester.get_full_name()

    @staticmethod
    def resolve_conversation(approval: Approval) -> UUID | None:
        return None if approval.by_others else approval.conversation_id


class AnswerIn(Schema):
    approve: bool
    remember: bool = False


@router.get("/approvals", response=list[ApprovalOut])
@paginate
def list_approvals(request: HttpRequest) -> QuerySet[Approval]:
    """The approvals that the caller may decide."""
    return approvals.pending_for(caller(request)).select_related("requester")


@router.post("/approvals/{int:approval_id}", response=ApprovalOut)
def answer_approval(request: HttpRequest, approval_id: int, answer: AnswerIn) -> Approval:
    """`remember` also allows the tool for the rest of the conversation, where the approval permits that."""
    return approvals.answer(approval_id, caller(request).pk, approve=answer.approve, remember=answer.remember)
