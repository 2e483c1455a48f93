from typing import Any
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.translation import gettext as _
from ninja import P, QueryEx, Router, Status
from ninja.pagination import paginate

from agents import intake
from agents.api.auth import caller
from agents.conversations import check_access
from agents.errors import Refused
from agents.models import Conversation, Message, Role, Turn
from agents.slash import modes, registry
from agents.turns import lifecycle
from bots.models import Bot
from bots.webchat import access, schemas
from tools import runtime
from tools.text import storable

router = Router(tags=["conversations"])


def _listed(request: HttpRequest) -> QuerySet[Conversation]:
    state = Subquery(Turn.objects.filter(conversation=OuterRef("pk"), active=True).values("state"))
    return (
        access.conversations_of(caller(request)).select_related("chat__route__bot").annotate(turn_state=state)
    )


def _one(request: HttpRequest, conversation_id: UUID) -> Conversation:
    if found := _listed(request).filter(pk=conversation_id).first():
        return found
    raise Refused(_("There is no such conversation."), 404)


@router.get("/bots", response=list[schemas.BotOut])
@paginate
def list_bots(request: HttpRequest) -> list[Bot]:
    """The WebChat bots that the caller may use."""
    return access.bots_for(caller(request))


@router.get("/commands", response=list[schemas.CommandOut])
@paginate
def list_commands(request: HttpRequest) -> list[dict[str, str]]:
    return [
        {"name": c.name, "usage": c.usage, "description": str(c.description)}
        for c in registry.registered().values()
    ]


@router.get("/conversations", response=list[schemas.ConversationOut])
@paginate
def list_conversations(request: HttpRequest, q: str = "") -> QuerySet[Conversation]:
    """Newest first. `q` searches titles and messages."""
    found = _listed(request).order_by("-updated_at")
    for word in storable(q)[:200].split()[:10]:
        said = Message.objects.filter(
            conversation=OuterRef("pk"), role__in=[Role.USER, Role.ASSISTANT], text__icontains=word
        )
        found = found.filter(Q(title__icontains=word) | Exists(said))
    return found


@router.post("/conversations", response=schemas.ConversationOut)
def create_conversation(request: HttpRequest, details: schemas.ConversationIn) -> Conversation:
    state = {"language": translation.get_language()}  # for notices, when the person has chosen none
    return access.open_with(
        caller(request), details.bot, wants_title=details.generate_title or None, state=state
    )


@router.get("/conversations/{uuid:conversation_id}", response=schemas.ConversationOut)
def get_conversation(request: HttpRequest, conversation_id: UUID) -> Conversation:
    return _one(request, conversation_id)


@router.patch("/conversations/{uuid:conversation_id}", response=schemas.ConversationOut)
def change_conversation(
    request: HttpRequest, conversation_id: UUID, change: schemas.ConversationChange
) -> Conversation:
    conversation = access.own(caller(request), conversation_id)
    if change.mode:
        access.check_voice(caller(request), conversation)
        person = check_access(conversation.agent_id, conversation.person_id)
        modes.set_mode(change.mode, registry.Invocation(conversation, person, ""))
    fields: dict[str, Any] = change.model_dump(exclude_none=True, exclude={"mode"})
    if change.title:
        fields |= {"title": storable(change.title), "wants_title": False}
    Conversation.objects.filter(pk=conversation.pk).update(**fields)
    return _one(request, conversation_id)


@router.delete("/conversations/{uuid:conversation_id}", response={204: None})
def delete_conversation(request: HttpRequest, conversation_id: UUID) -> Status[None]:
    lifecycle.delete_conversation(access.own(caller(request), conversation_id).pk)
    return Status(204, None)


@router.get("/conversations/{uuid:conversation_id}/messages", response=schemas.MessagePage)
def list_messages(
    request: HttpRequest,
    conversation_id: UUID,
    limit: QueryEx[int, P(ge=1, le=1000)] = 100,
    offset: QueryEx[int, P(ge=-1000, le=2**31)] = 0,
) -> HttpResponse:
    """Oldest first. A negative `offset` counts from the end."""
    conversation = _one(request, conversation_id)
    shown = conversation.messages.exclude(role=Role.CONTEXT).defer("replay")
    count = shown.count()
    start = offset if offset >= 0 else max(0, count + offset)
    messages = (
        shown.annotate(turn_state=F("turn__state"))
        .prefetch_related("approval__requester")
        .order_by(F("position").asc(nulls_last=True), "pk")
    )
    page = schemas.MessagePage(
        items=[schemas.MessageOut.of(message) for message in messages[start : start + limit]],
        count=count,
        conversation=schemas.ConversationOut.from_orm(conversation),
    )
    return HttpResponse(page.model_dump_json(), content_type="application/json")


@router.post("/conversations/{uuid:conversation_id}/messages", response={202: schemas.MessageOut})
def send_message(
    request: HttpRequest, conversation_id: UUID, message: schemas.MessageIn
) -> Status[schemas.MessageOut]:
    """202 means that the message is stored, and will be answered even if the server dies now."""
    access.steered(caller(request), conversation_id)
    received = intake.receive(
        conversation_id, message.text, attachment_ids=message.attachments, client_id=message.client_id
    )
    return Status(202, schemas.MessageOut.of(runtime.wait_for(received)))


@router.post("/conversations/{uuid:conversation_id}/stop", response={202: None})
def stop(request: HttpRequest, conversation_id: UUID) -> Status[None]:
    lifecycle.stop(access.own(caller(request), conversation_id).pk)
    return Status(202, None)


@router.post("/conversations/{uuid:conversation_id}/retry", response={202: None})
def retry(request: HttpRequest, conversation_id: UUID) -> Status[None]:
    """Answer the last request again."""
    intake.retry(access.steered(caller(request), conversation_id).pk)
    return Status(202, None)
