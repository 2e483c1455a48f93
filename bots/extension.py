from typing import Any

from django.urls import path, reverse
from django.utils.translation import gettext as _

from agents.models import Conversation, Person
from bots.apply import Bots
from bots.people import private_chats
from bots.webchat import access, api, files, views
from tools.apply import Section
from tools.hooks import hook


@hook
def message_received(conversation: Conversation) -> None:
    access.check_bot(conversation)


@hook
def open_private_conversation(person: Person) -> Conversation | None:
    return private_chats.open_with(person)


@hook
def api_routers() -> list[Any]:
    return [api.router, files.router]


@hook
def urls() -> list[Any]:
    return [
        path("", views.webchat, name="webchat"),
        path("c/<uuid:conversation_id>", views.webchat),
        path("preferences", views.preferences, name="preferences"),
    ]


@hook
def personal_links(person: Person) -> list[tuple[str, str]]:
    password = [(_("Password"), reverse("password"))] if person.has_usable_password() else []
    return [(_("Language and time zone"), reverse("preferences")), *password]


@hook
def apply_sections() -> list[Section[Any]]:
    return [Bots()]
