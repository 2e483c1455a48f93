from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.utils import timezone, translation

from agents.models import Person

PAGE_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
# The admin's theme and the API's docs are built on inline styles and scripts.
RELAXED_POLICY = (
    f"{PAGE_POLICY}; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'"
)


class LoginRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        if request.resolver_match and request.resolver_match.app_name == "ninja":
            return None  # the APIs check a token or the login themselves, and answer 401
        return super().process_view(request, view_func, view_args, view_kwargs)


def personal_page(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Use the person's language and time zone, and let a page load nothing from elsewhere.

    This is synchronous and innermost on purpose: Django then runs the whole chain in one visit to a thread.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        if isinstance(person := request.user, Person):
            timezone.activate(person.zone)
            if person.language:
                translation.activate(person.language)
        response = get_response(request)
        relaxed = request.path.startswith(("/admin/", "/control", "/api/docs"))
        response.setdefault("Content-Security-Policy", RELAXED_POLICY if relaxed else PAGE_POLICY)
        return response

    return respond
