from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Field, Schema
from pydantic import BaseModel, SkipValidation

from agents.api.approvals import ApprovalOut
from agents.models import Conversation, Message, Mode, Role, Turn
from bots.models import Bot


class BotOut(Schema):
    name: str
    description: str
    modes: list[str] = Field(description="The modes that its agent permits, the most careful first.")

    @staticmethod
    def resolve_description(bot: Bot) -> str:
        return bot.agent.description

    @staticmethod
    def resolve_modes(bot: Bot) -> list[str]:
        return [mode for mode in Mode.values if bot.agent.permitted(mode) == mode]


class CommandOut(Schema):
    name: str
    usage: str
    description: str


class ConversationIn(Schema):
    bot: str
    generate_title: bool = Field(False, description="Have the model write a title after the first answer.")


class ConversationChange(Schema):
    title: str | None = Field(None, min_length=1, max_length=200)
    unread: bool | None = None
    mode: Mode | None = None


class ConversationOut(Schema):
    id: UUID
    bot: str
    title: str
    mode: str
    unread: bool
    state: str = Field(description="idle, queued, running or waiting")
    updated_at: datetime

    @staticmethod
    def resolve_bot(conversation: Conversation) -> str:
        return conversation.chat.route.bot.name if conversation.chat else ""

    @staticmethod
    def resolve_state(conversation: Conversation) -> str:
        return getattr(conversation, "turn_state", None) or "idle"


class MessageIn(BaseModel):
    text: str = ""
    client_id: str | None = Field(None, max_length=200, description="A repeated id stores nothing new.")
    attachments: list[UUID] = Field([], max_length=1000)  # or each bad one would cost an error of its own


class MessageOut(BaseModel):
    id: int
    role: str
    text: str
    parts: list[dict[str, Any]] = Field(description="Its thinking, tool calls, tool result and files.")
    turn: int | None
    client_id: str | None
    approval: int | None = Field(description="The approval that this notice asks for.")
    approval_details: SkipValidation[ApprovalOut | None]  # validating again would run its resolvers again
    failed: bool = Field(description="This notice says why its turn failed.")
    queued: bool = Field(description="It waits for the running turn's next step.")
    excluded: bool = Field(description="The model is not shown it: a command, or an answer that was retried.")
    created_at: datetime

    @classmethod
    def of(cls, message: Message) -> MessageOut:
        return cls(
            id=message.pk,
            role=message.role,
            text=message.text,
            parts=[_shown(part) for part in message.parts if part["type"] not in ("text", "context")],
            turn=message.turn_id,
            client_id=message.client_id,
            approval=message.approval_id,
            approval_details=ApprovalOut.from_orm(message.approval) if message.approval else None,
            failed=message.role == Role.NOTICE and getattr(message, "turn_state", None) == Turn.State.FAILED,
            queued=message.position is None,
            excluded=message.excluded,
            created_at=message.created_at,
        )


def _shown(part: dict[str, Any]) -> dict[str, Any]:
    """A tool's result is already the message's text."""
    return (
        {key: value for key, value in part.items() if key != "text"}
        if part["type"] == "tool_result"
        else part
    )


class MessagePage(BaseModel):
    items: list[MessageOut]
    count: int
    conversation: SkipValidation[ConversationOut] = Field(
        description="Read first: if it is idle, no answer is missing."
    )
