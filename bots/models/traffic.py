import uuid
from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models import Chat, Conversation, Message
from bots.models.bot import Bot
from bots.models.people import Contact
from bots.platforms.messages import Incoming
from tools.fields import ReadableJSON


class Inbound(models.Model):
    """A platform's message: stored before it is acknowledged, and afterwards its receipt."""

    class State(models.TextChoices):
        RECEIVED = "received", _("Received")
        IGNORED = "ignored", _("Ignored")
        REFUSED = "refused", _("Refused")
        LINK = "link", _("Link code")
        ACCEPTED = "accepted", _("Accepted")

    bot = models.ForeignKey(
        Bot, models.CASCADE, verbose_name=_("bot"), related_name="inbound", db_index=False
    )
    external_id = models.CharField(_("platform id"), max_length=320)
    chat_key = models.CharField(max_length=320)
    payload = models.TextField()  # an Incoming; its content is removed once it has been dealt with
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.RECEIVED.value)
    reason = models.TextField(_("reason"), blank=True)
    attempts = models.PositiveIntegerField(default=0)
    chat = models.ForeignKey(Chat, models.CASCADE, verbose_name=_("chat"), null=True, related_name="+")
    thread = models.CharField(max_length=320, blank=True)
    contact = models.ForeignKey(
        Contact, models.SET_NULL, verbose_name=_("sender"), null=True, related_name="inbound"
    )
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="+")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="+")
    overheard = models.TextField(blank=True)  # what was said in a group, and not to the bot
    replies = models.PositiveIntegerField(default=0)
    stream = models.JSONField(null=True)  # a streaming message that waits for its answer
    received_at = models.DateTimeField(_("received"), default=timezone.now, db_index=True)

    class Meta:
        verbose_name = _("receipt")
        verbose_name_plural = _("receipts")
        constraints = [models.UniqueConstraint(fields=["bot", "external_id"], name="one_inbound_per_id")]
        indexes = [
            models.Index(fields=["bot", "chat_key"], condition=Q(state="received"), name="inbound_to_handle"),
            models.Index(fields=["bot"], condition=Q(state="command"), name="inbound_commands"),
            models.Index(
                fields=["conversation"], condition=Q(stream__isnull=False), name="inbound_streaming"
            ),
            models.Index(fields=["bot", "received_at"], name="inbound_by_time"),
        ]

    def __str__(self) -> str:
        return self.external_id

    @cached_property
    def incoming(self) -> Incoming:
        return Incoming.loads(self.payload)


class Delivery(models.Model):
    """Something to say in a platform's chat: a stored message or, outside any conversation, a short text."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        HELD = "held", _("Held until the chat's next message")
        DELIVERED = "delivered", _("Delivered")
        FAILED = "failed", _("Not delivered")

    bot = models.ForeignKey(Bot, models.CASCADE, verbose_name=_("bot"), related_name="deliveries")
    chat = models.ForeignKey(Chat, models.CASCADE, verbose_name=_("chat"), related_name="+", db_index=False)
    message = models.OneToOneField(Message, models.CASCADE, null=True, related_name="delivery")
    text = models.TextField(blank=True)
    origin = models.ForeignKey(Inbound, models.SET_NULL, null=True, related_name="deliveries")
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.PENDING.value)
    planned = models.BooleanField(default=False)  # its parts are stored, and numbered as replies to `origin`
    attempts = models.PositiveIntegerField(_("failed attempts"), default=0)
    error = models.TextField(_("error"), blank=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    queued_at = models.DateTimeField(default=timezone.now)
    delivered_at = models.DateTimeField(_("delivered"), null=True)

    class Meta:
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        indexes = [
            models.Index(fields=["bot", "chat"], condition=Q(state="pending"), name="delivery_to_send"),
            models.Index(fields=["chat"], condition=Q(state="held"), name="delivery_held"),
            models.Index(fields=["chat", "created_at"], name="delivery_by_chat"),
            models.Index(fields=["bot"], condition=Q(state="failed"), name="delivery_failed"),
        ]

    def __str__(self) -> str:
        return f"{self.bot} › {self.chat}"


class Part(models.Model):
    """One platform message of a delivery. Its key and sequence are stored before it is first sent."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="parts")
    content = models.JSONField(encoder=ReadableJSON)  # a bots.outbox.plan.Content
    key = models.UUIDField(default=uuid.uuid4)
    sequence = models.PositiveIntegerField(default=0)
    sent = models.BooleanField(default=False)
    external_id = models.CharField(max_length=320, blank=True, db_index=True)

    class Meta:
        default_permissions = ()
