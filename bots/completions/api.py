"""/v1: every WebChat bot as a model behind OpenAI's chat API."""

from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from agents.api.auth import AUTH, caller
from agents.api.parser import StorableParser, refusal_of
from agents.errors import Refused
from bots.completions.reply import Exchange, error_body
from bots.completions.request import ChatRequest
from bots.webchat import access
from tools import runtime

api = NinjaAPI(auth=AUTH, parser=StorableParser(), urls_namespace="v1", docs_url=None, openapi_url=None)


def _error(text: str, status: int) -> HttpResponse:
    # Mozi has already retried, and a client's own retry would run the agent's tools again.
    return JsonResponse(
        error_body(text, status), status=status, headers={"x-should-retry": "false"} if status == 502 else {}
    )


@api.exception_handler(Refused)
def refused(request: HttpRequest, refusal: Refused) -> HttpResponse:
    return _error(str(refusal), refusal.status)


@api.exception_handler(HttpError)
@api.exception_handler(RequestDataTooBig)
@api.exception_handler(OperationalError)
def not_allowed(
    request: HttpRequest, error: HttpError | RequestDataTooBig | OperationalError
) -> HttpResponse:
    return _error(*refusal_of(error))


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return _error("; ".join(f"{'.'.join(map(str, e['loc'][2:]))}: {e['msg']}" for e in error.errors[:5]), 400)


@api.get("/models")
def list_models(request: HttpRequest) -> dict[str, Any]:
    bots = access.bots_for(caller(request))
    return {
        "object": "list",
        "data": [{"id": b.name, "object": "model", "created": 0, "owned_by": "mozi"} for b in bots],
    }


@api.post("/chat/completions")
def complete(request: HttpRequest, chat: ChatRequest) -> HttpResponseBase:
    exchange = Exchange(chat)
    runtime.wait_for(exchange.begin(caller(request)))
    if chat.stream:
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingHttpResponse(exchange.stream(), content_type="text/event-stream", headers=headers)
    return JsonResponse(runtime.wait_for(exchange.whole()))
