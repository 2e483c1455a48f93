from functools import cached_property

from django.conf import settings
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.models import Chat, Conversation, Message, Person, Turn
from bots.models import Delivery
from bots.outbox import deliveries

MAX_MESSAGE_CHARACTERS = 20_000
_GENERATED: dict[str, StrOrPromise] = {
    Delivery.State.PENDING: _("Generated, being sent"),
    Delivery.State.HELD: _("Generated, held until the chat's next message"),
    Delivery.State.DELIVERED: _("Generated, delivered"),
    Delivery.State.FAILED: _("Generated, not delivered"),
}


class Job(models.Model):
    """Something to say or do on a schedule. Change it through scheduling.jobs, which keeps `wake_at` true."""

    class Kind(models.TextChoices):
        REMINDER = "reminder", _("Reminder")
        AGENT = "agent", _("Agent")

    name = models.CharField(_("name"), max_length=200)
    owner = models.ForeignKey(Person, models.CASCADE, verbose_name=_("owner"), related_name="jobs")
    chat = models.ForeignKey(Chat, models.CASCADE, verbose_name=_("chat"), related_name="jobs")
    # WebChat shows many conversations of one chat, and the results stay in this one.
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, blank=True, related_name="+")
    kind = models.CharField(
        _("kind"),
        max_length=10,
        choices=Kind,
        default=Kind.REMINDER.value,
        help_text=_("A reminder is sent as it is written. An agent carries it out, and sends the result."),
    )
    message = models.TextField(_("message"), validators=[MaxLengthValidator(MAX_MESSAGE_CHARACTERS)])
    schedule = models.JSONField(_("schedule"), default=dict, blank=True)  # see Schedule.dump
    model = models.CharField(
        _("model"), max_length=300, blank=True, help_text=_("One of the agent's. Empty means its main model.")
    )
    timeout = models.PositiveIntegerField(
        _("time limit"),
        default=600,
        validators=[MinValueValidator(1), MaxValueValidator(86400)],
        help_text=_("In seconds. Waiting for an approval does not count."),
    )
    approved_tools = models.JSONField(_("tools approved in advance"), default=list, blank=True)
    grace = models.PositiveIntegerField(
        _("grace"),
        default=12 * 3600,
        validators=[MinValueValidator(1), MaxValueValidator(366 * 86400)],
        help_text=_("In seconds. A run that would start later than this is recorded as missed."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    paused_because = models.TextField(_("paused because"), blank=True)
    managed = models.BooleanField(default=False)  # made by an admin, and so part of the configuration
    # The next time to look at it, empty once it has finished. Whether that is a working day is decided
    # then, so a change of calendar rewrites no job.
    wake_at = models.DateTimeField(_("next run"), null=True, blank=True)
    enabled_at = models.DateTimeField(default=timezone.now)  # failures before this no longer count
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("job")
        verbose_name_plural = _("jobs")
        indexes = [models.Index(fields=["wake_at"], condition=Q(enabled=True), name="job_by_wake_time")]

    def __str__(self) -> str:
        return self.name

    @property
    def language(self) -> str:
        """The owner's choice, or else what they spoke where they made the job."""
        spoken = self.conversation.state.get("language") if self.conversation else ""
        return self.owner.language or spoken or settings.LANGUAGE_CODE


class Run(models.Model):
    """One time that a job was due. What it generated is recorded here; whether that arrived, in the outbox."""

    class State(models.TextChoices):
        RUNNING = "running", _("Running")
        GENERATED = "generated", _("Generated")
        SILENT = "silent", _("Nothing to report")
        FAILED = "failed", _("Failed")
        MISSED = "missed", _("Missed")
        SKIPPED = "skipped", _("Skipped")

    job = models.ForeignKey(Job, models.CASCADE, verbose_name=_("job"), related_name="runs", db_index=False)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="+")  # the job may move on to another
    due_at = models.DateTimeField(_("due"))
    started_at = models.DateTimeField(_("started"), default=timezone.now)
    finished_at = models.DateTimeField(_("finished"), null=True)
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.RUNNING.value)
    text = models.TextField(_("result"), blank=True)
    error = models.TextField(_("cause"), blank=True)
    # It holds a copy of their words, so it goes when their conversations are deleted.
    turn = models.OneToOneField(Turn, models.CASCADE, null=True, related_name="run")
    message = models.OneToOneField(Message, models.CASCADE, null=True, related_name="run")

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")
        constraints = [models.UniqueConstraint(fields=["job", "due_at"], name="one_run_per_due_time")]
        indexes = [models.Index(fields=["job"], condition=Q(state="running"), name="run_in_progress")]

    def __str__(self) -> str:
        return f"{self.job} · {self.due_at:%Y-%m-%d %H:%M:%S %Z}"

    @property
    def is_late(self) -> bool:
        return (self.started_at - self.due_at).total_seconds() > 60

    @cached_property
    def _sending(self) -> deliveries.Outcome | None:
        return deliveries.outcome_of(self.message) if self.message else None

    @property
    def delivery(self) -> str | None:
        return self._sending.state if self._sending else None

    @property
    def cause(self) -> str:
        return self._sending.reason if self._sending else self.error

    @property
    def went_wrong(self) -> bool:
        return self.state in (self.State.FAILED, self.State.MISSED) or self.delivery == Delivery.State.FAILED

    @property
    def outcome(self) -> str:
        state = _GENERATED[self.delivery] if self.delivery else self.get_state_display()
        return " · ".join(filter(None, (str(state), self.cause)))
