"""Who is calling: a token in the Authorization header, or the login cookie."""

from typing import Any, cast

from django.contrib.auth.signals import user_logged_out
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.http import HttpRequest
from ninja.security import HttpBearer, SessionAuth

from agents import live
from agents.models import Person, Token


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Person | None:
        return Token.holder(token)


class Cookie(SessionAuth):
    def __call__(self, request: HttpRequest) -> Any:
        # Without this, a wrong token or none would be reported as a missing CSRF token.
        if "Authorization" in request.headers and request.headers["Authorization"].lower().startswith(
            "bearer"
        ):
            return None
        return super().__call__(request) if request.user.is_authenticated else None


AUTH = [Bearer(), Cookie()]


def caller(request: HttpRequest) -> Person:
    return cast(Person, getattr(request, "auth", request.user))


def _recheck_sockets(person_id: int) -> None:
    live.send_on_commit(live.person_group(person_id), {"type": "live.recheck"})


@receiver([post_save, post_delete], sender=Person)
def _person_changed(
    instance: Person, created: bool = False, update_fields: Any = None, **_kwargs: Any
) -> None:
    if not created and update_fields != {"last_login"}:
        _recheck_sockets(instance.pk)


@receiver(post_delete, sender=Token)
def _token_deleted(instance: Token, **_kwargs: Any) -> None:
    _recheck_sockets(instance.person_id)


@receiver(user_logged_out)
def _logged_out(request: HttpRequest, user: Person | None, **_kwargs: Any) -> None:
    if user:
        request.session.flush()  # Django does this only after the signal, too late for the check
        _recheck_sockets(user.pk)
