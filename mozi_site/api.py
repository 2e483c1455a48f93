"""/api: the routers of every app."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import RequestDataTooBig, ValidationError
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import HttpError

from agents.api.auth import AUTH
from agents.api.parser import StorableParser, refusal_of
from agents.errors import Refused
from tools.hooks import collect


def _for_callers(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return (
            view(request, **kwargs)
            if any(check(request) for check in AUTH)
            else redirect_to_login(request.path)
        )

    return guarded


api = NinjaAPI(
    title="Mozi", auth=AUTH, parser=StorableParser(), urls_namespace="api", docs_decorator=_for_callers
)
for router in collect("api_routers"):
    api.add_router("", router)


@api.exception_handler(Refused)
def refused(request: HttpRequest, refusal: Refused) -> HttpResponse:
    return JsonResponse({"detail": str(refusal)}, status=refusal.status)


@api.exception_handler(HttpError)
@api.exception_handler(RequestDataTooBig)
@api.exception_handler(OperationalError)
def not_allowed(
    request: HttpRequest, error: HttpError | RequestDataTooBig | OperationalError
) -> HttpResponse:
    detail, status = refusal_of(error)
    return JsonResponse({"detail": detail}, status=status)


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return JsonResponse({"detail": " ".join(error.messages)}, status=422)
