"""Uploads, downloads and the workspace's file panel."""

from pathlib import PurePosixPath
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from ninja import File, Router, Schema, UploadedFile
from ninja.pagination import paginate

from agents import attachments
from agents.api.auth import caller
from agents.conversations import check_access
from agents.errors import Refused
from agents.models import Attachment
from agents.models.conversation import attachment_path
from agents.workspaces import space_workspace
from bots.webchat import access
from tools import runtime
from tools.workspace.base import Entry
from tools.workspace.local import LocalWorkspace

router = Router(tags=["files"])


class AttachmentOut(Schema):
    id: UUID
    name: str
    media_type: str
    size: int


class EntryOut(Schema):
    name: str
    path: str
    kind: str
    size: int
    modified: float


def _download(data: bytes, name: str, media_type: str) -> HttpResponse:
    """Only pictures are shown inline. Nothing else may ever run as one of our pages."""
    inline = media_type in attachments.PICTURE_TYPES
    response = HttpResponse(data, content_type=media_type if inline else "application/octet-stream")
    response["Content-Disposition"] = content_disposition_header(not inline, name) or "attachment"
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["Cache-Control"] = "private, no-cache"
    return response


@router.post("/conversations/{uuid:conversation_id}/attachments", response=AttachmentOut)
def upload(request: HttpRequest, conversation_id: UUID, file: File[UploadedFile]) -> Attachment:
    """Store a file, to be named in a message's `attachments`."""
    conversation = access.steered(caller(request), conversation_id)
    check_access(conversation.agent_id, conversation.person_id)
    attachments.check_size(file.size or 0)
    return runtime.wait_for(attachments.receive(conversation, file.name or "", file.read()))


@router.get("/attachments/{uuid:attachment_id}")
def download(request: HttpRequest, attachment_id: UUID) -> HttpResponse:
    found = Attachment.objects.filter(
        pk=attachment_id, conversation__in=access.conversations_of(caller(request))
    ).first()
    if found is None:
        raise Refused(_("There is no such file."), 404)
    tag = f'"{found.pk}"'  # an attachment never changes
    response = get_conditional_response(request, etag=tag) or _download(
        attachment_path(found.pk).read_bytes(), found.name, found.media_type
    )
    response["ETag"] = tag
    return response


def _workspace(request: HttpRequest, conversation_id: UUID) -> LocalWorkspace:
    conversation = access.own(caller(request), conversation_id)
    return space_workspace(conversation.space_id, conversation.agent)


def _attempt(operation: Any) -> Any:
    try:
        return runtime.wait_for(operation)
    except OSError as error:
        raise Refused(error.strerror or _("There is no such file."), 404) from None


@router.get("/conversations/{uuid:conversation_id}/files", response=list[EntryOut])
@paginate
def list_files(request: HttpRequest, conversation_id: UUID, path: str = ".") -> list[Entry]:
    """One folder of the workspace that this conversation's tools use."""
    return list(_attempt(_workspace(request, conversation_id).entries(path)))


@router.get("/conversations/{uuid:conversation_id}/file")
def read_file(request: HttpRequest, conversation_id: UUID, path: str) -> HttpResponse:
    data, name = _attempt(_workspace(request, conversation_id).read(path)), PurePosixPath(path).name
    return _download(data, name, attachments.media_type_of(name, data))
