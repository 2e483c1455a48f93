from typing import Any

from django.urls import path

from agents.models import Conversation
from bots.apply import Bots
from bots.webchat import access, api, files, views
from tools.apply import Section
from tools.hooks import hook


@hook
def message_received(conversation: Conversation) -> None:
    access.check_bot(conversation)


@hook
def api_routers() -> list[Any]:
    return [api.router, files.router]


@hook
def urls() -> list[Any]:
    return [path("", views.webchat, name="webchat"), path("c/<uuid:conversation_id>", views.webchat)]


@hook
def apply_sections() -> list[Section[Any]]:
    return [Bots()]
