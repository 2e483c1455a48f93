"""What the platforms add to Mozi."""

from typing import Any

from django.db.models.signals import post_delete, post_save, pre_delete
from django.dispatch import receiver
from django.urls import path

from agents.models import Conversation, Message
from bots import apply, signals
from bots.connector import requests, service
from bots.models import Bot
from bots.outbox import deliveries
from bots.people import admission
from tools.hooks import Service, hook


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
def prepare_installation() -> None:
    apply.seed_from_environment()


@receiver([post_save, post_delete], sender=Bot)
def _bot_changed(instance: Bot, signal: Any, **_kwargs: Any) -> None:
    if instance.declared:
        if signal is post_save:
            admission.withdraw_grants(Bot.objects.get(pk=instance.pk))
        signals.wake_connectors()


@receiver(pre_delete, sender=Bot)
def _bot_deleted(instance: Bot, **_kwargs: Any) -> None:
    admission.withdraw_grants(instance, everyone=True)
