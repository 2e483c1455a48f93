"""/ws/conversations/{id}: sends messages, and receives the conversation's live events."""

from collections.abc import Mapping
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import orjson
from channels.consumer import get_handler_name
from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.db import Error as DatabaseError
from django.http.cookie import parse_cookie
from django.utils import translation
from django.utils.translation import gettext as _
from pydantic import ValidationError

from agents import intake, live
from agents.conversations import active_turn
from agents.errors import Refused
from agents.gate import approvals
from agents.models import Approval, Conversation, Person, Token, Turn
from agents.turns import lifecycle
from agents.turns.runner import runner
from bots.webchat import access
from bots.webchat.schemas import MessageIn, MessageOut
from tools import rows
from tools.runtime import db

FORBIDDEN = 4403


def _person(headers: Mapping[str, str]) -> Person | None:
    scheme, _space, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return Token.holder(token)
    # Browsers send the cookie on behalf of any page, but cannot forge the origin.
    origin = headers.get("origin")
    if origin and origin.partition("://")[2] not in (
        headers.get("host"),
        urlsplit(settings.PUBLIC_URL).netloc or None,
    ):
        return None
    key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    user = get_user(SimpleNamespace(session=import_module(settings.SESSION_ENGINE).SessionStore(key)))  # type: ignore[arg-type]
    return user if isinstance(user, Person) else None


def _in_progress(conversation_id: Any) -> tuple[int | None, list[dict[str, object]]]:
    turn = active_turn(conversation_id)
    asked = (
        Approval.objects.filter(conversation=conversation_id, state=Approval.State.PENDING) if turn else []
    )
    return (turn.pk if turn and turn.state == Turn.State.RUNNING else None), [
        approvals.event(approval) for approval in asked
    ]


def _mark_read(conversation: Conversation) -> None:
    with rows.synced_later():
        rows.update(conversation, unread=False)


class ConversationSocket(AsyncWebsocketConsumer):
    async def dispatch(self, message: dict[str, Any]) -> None:
        # The base class visits a thread on every message to close connections; ours are on the database threads.
        await getattr(self, get_handler_name(message))(message)

    def _authorize(self) -> Conversation | None:
        person = _person(
            {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        )
        wanted = self.scope["url_route"]["kwargs"]["conversation_id"]
        if person is None:
            return None
        found = access.conversations_of(person).filter(pk=wanted).select_related("chat__route").first()
        if found:
            found.person = person
        return found

    async def websocket_connect(self, message: dict[str, Any]) -> None:
        conversation = await db(self._authorize)
        if conversation is None:
            await self.close(FORBIDDEN)
            raise StopConsumer
        self.conversation, self.conversation_id = conversation, conversation.pk
        self.language = conversation.person.language or conversation.state.get(
            "language", settings.LANGUAGE_CODE
        )
        self.groups = [live.conversation_group(conversation.pk), live.person_group(conversation.person_id)]
        await super().websocket_connect(message)
        runner.expect_turns()
        await self._catch_up()

    async def _catch_up(self) -> None:
        running, asked = await db(_in_progress, self.conversation_id)
        if running:
            live.send(
                live.WORKERS,
                {"type": "repeat", "turn": running, "channel": self.channel_name},
            )
        for event in asked:
            await self._send(event)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with translation.override(self.language):
            try:
                await self._act(orjson.loads(text_data or bytes_data or ""))
            except orjson.JSONDecodeError, ValidationError:
                await self._refuse(
                    _('Send JSON such as {"type": "message", "text": "hello"} or {"type": "stop"}.')
                )
            except Refused as refusal:
                await self._refuse(str(refusal))
            except DatabaseError:
                await self._refuse(_("The message could not be stored. Send it again in a moment."))

    async def _act(self, frame: Any) -> None:
        match frame:
            case {"type": "message"}:
                access.check_voice(self.conversation.person, self.conversation)
                sent = MessageIn.model_validate(frame)
                stored = await intake.receive(
                    self.conversation_id, sent.text, attachment_ids=sent.attachments, client_id=sent.client_id
                )
                if frame.get("receipt"):
                    await self._send({"type": "receipt", "message": MessageOut.of(stored).model_dump()})
            case {"type": "read"}:
                await db(_mark_read, self.conversation)
            case {"type": "stop"}:
                await db(lifecycle.stop, self.conversation_id)
            case {"type": "repeat"}:
                await self._catch_up()
            case _:
                raise Refused(_("Unknown type. It can be message, stop, repeat or read."))

    async def _refuse(self, text: str) -> None:
        await self._send({"type": "error", "text": text, "refused": True})

    async def _send(self, event: Mapping[str, object]) -> None:
        await self.send(orjson.dumps(event).decode())

    async def live_event(self, message: dict[str, Any]) -> None:
        await self._send(message["event"])

    async def live_repeat(self, message: dict[str, Any]) -> None:
        if message["channel"] == self.channel_name:
            for event in message["events"]:
                await self._send(event)

    async def live_recheck(self, message: dict[str, Any]) -> None:
        if await db(self._authorize) is None:
            await self.close(FORBIDDEN)
