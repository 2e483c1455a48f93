from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models.conversation import Conversation


class Process(models.Model):
    """A running server process. What it has claimed stays its own until this lease runs out."""

    id = models.UUIDField(primary_key=True)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    roles = models.CharField(max_length=100)
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    @classmethod
    def alive(cls) -> models.QuerySet[Process]:
        return cls.objects.filter(expires_at__gt=Now())


class PendingCommand(models.Model):
    """A slash command that has been acknowledged, and not yet answered."""

    message = models.OneToOneField("Message", models.CASCADE, related_name="+")
    process = models.UUIDField(null=True)

    class Meta:
        default_permissions = ()


class Turn(models.Model):
    """The work on one request: model calls and tool calls until there is an answer."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        WAITING = "waiting", _("Waiting")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="turns")
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.QUEUED.value)
    active = models.BooleanField(default=True)  # queued, running or waiting
    options = models.JSONField(default=dict)  # see agents.turns.options
    queue = models.CharField(max_length=10, default="chat")
    said_queued = models.BooleanField(default=False)  # the person has been told that every slot is taken
    process = models.UUIDField(null=True)
    claims = models.PositiveIntegerField(
        default=0
    )  # a worker may write only while this is the number it drew
    crashes = models.PositiveIntegerField(default=0)  # since the last stored step
    steps = models.PositiveIntegerField(_("steps"), default=0)
    started_calls = models.JSONField(
        default=list
    )  # calls that may have changed something, and never run again
    stop_requested = models.BooleanField(default=False)
    woken = models.BooleanField(default=False)  # what it was about to wait for has already happened
    error = models.TextField(_("error"), blank=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    started_at = models.DateTimeField(_("started"), null=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    class Meta:
        verbose_name = _("turn")
        verbose_name_plural = _("turns")
        constraints = [
            models.UniqueConstraint(
                fields=["conversation"], condition=Q(active=True), name="one_active_turn"
            ),
            models.CheckConstraint(
                condition=Q(active=True, state__in=["queued", "running", "waiting"])
                | Q(active=False, state__in=["done", "failed", "cancelled"]),
                name="turn_is_active_until_it_ends",
            ),
        ]

    @property
    def seconds(self) -> float:
        return ((self.finished_at or timezone.now()) - self.created_at).total_seconds()
