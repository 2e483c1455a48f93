from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import ensure_csrf_cookie

from agents import attachments
from agents.api.auth import caller
from agents.models import Provider


@ensure_csrf_cookie
def webchat(request: HttpRequest, conversation_id: UUID | None = None) -> HttpResponse:
    if caller(request).is_superuser and not Provider.objects.exists():
        return redirect("setup-provider")
    limits = {
        "characters": settings.MAX_MESSAGE_CHARACTERS,
        "bytes": settings.MAX_UPLOAD_BYTES,
        "files": attachments.MAX_PER_MESSAGE,
    }
    return render(request, "webchat/index.html", {"limits": limits})
