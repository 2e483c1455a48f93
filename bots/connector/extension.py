"""What the platforms add to Mozi."""

from typing import Any

from django.db.models.signals import post_delete, post_save, pre_delete
from django.dispatch import receiver
from django.urls import path, reverse
from django.utils.translation import gettext as _

from agents.models import Conversation, Message
from bots import apply, signals
from bots.connector import health, requests, service
from bots.models import Bot
from bots.models.bot import platform_bots
from bots.outbox import deliveries, tool
from bots.people import admission
from tools.base import Tool
from tools.hooks import Service, hook
from tools.status import Status


@hook
def services(role: str) -> list[Service]:
    return [service.serve] if role == "connector" else []


@hook
def deliver(conversation: Conversation, message: Message) -> None:
    deliveries.queue(conversation, message)


@hook
def urls() -> list[Any]:
    return [path("bots/<str:name>/callback", requests.callback, name="bot-callback")]


@hook
def personal_links() -> list[tuple[str, str]]:
    return [(_("Linked accounts"), reverse("links"))] if platform_bots() else []


@hook
def tools() -> list[Tool]:
    return [tool.message] if platform_bots() else []


@hook
def prompt_sections() -> list[str]:
    return ["To write in another of the user's chats, load `message`."] if platform_bots() else []


@hook
def statuses() -> list[Status]:
    return list(health.statuses())


@hook
def periodic_tasks() -> list[tuple[str, float]]:
    return [("bots.tidy", 3600)]


@hook
def prepare_installation() -> None:
    apply.seed_from_environment()


@receiver([post_save, post_delete], sender=Bot)
def _bot_changed(instance: Bot, signal: Any, **_kwargs: Any) -> None:
    if instance.declared:
        if signal is post_save:
            admission.enforce(Bot.objects.get(pk=instance.pk))
        signals.wake_connectors()


@receiver(pre_delete, sender=Bot)
def _bot_deleted(instance: Bot, **_kwargs: Any) -> None:
    if instance.declared:
        for contact in instance.contacts.filter(granted__isnull=False):
            admission.withdraw_grant(contact)
        # Or notices for these people would go on being left in a chat that nobody can read.
        Conversation.objects.filter(chat__route__bot=instance, chat__is_group=False).update(chat=None)
