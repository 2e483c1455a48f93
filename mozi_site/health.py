from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.utils import timezone

from agents.models import Process


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    """Healthy means that a message sent now would be stored."""
    try:
        workers = Process.alive().filter(roles__contains="worker").count()
    except DatabaseError:
        return JsonResponse({"status": "database unavailable", "timestamp": timezone.now()}, status=503)
    return JsonResponse({"status": "ok", "timestamp": timezone.now(), "workers": workers})
