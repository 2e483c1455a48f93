from typing import Any

from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.urls import path
from django.utils.translation import gettext as _

from agents.models import Person
from bots.models import Invitation, SignInMethod
from bots.signin import links, views
from tools.apply import Entry, Section, problem
from tools.hooks import hook


class SignInMethods(Section[SignInMethod]):
    name = "sign_in"
    model = SignInMethod
    fields = (
        "kind",
        "label",
        "client_id",
        "client_secret",
        "agent_id",
        "tenant",
        "url",
        "create_accounts",
        "groups",
        "enabled",
    )

    def relate(self, row: SignInMethod, entry: Entry) -> None:
        super().relate(row, entry)
        if role := row.groups.exclude(permissions=None).first():
            raise problem("groups", _("“%s” has permissions, so a sign-in cannot give it.") % role)


@hook
def apply_sections() -> list[Section[Any]]:
    return [SignInMethods()]


@hook
def urls() -> list[Any]:
    return [
        path("signin/<str:name>", views.start, name="signin"),
        path("signin/<str:name>/callback", views.callback, name="signin-callback"),
        path("invitation/<str:token>", views.invitation, name="invitation"),
        path("links", links.page, name="links"),
        path("links/offer", links.offer, name="links-offer"),
    ]


@receiver(user_logged_in)
def _withdraw_the_invitation(user: Person, **_kwargs: Any) -> None:
    Invitation.objects.filter(person=user).delete()
