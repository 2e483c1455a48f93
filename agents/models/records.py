from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models.agent import Agent
from agents.models.conversation import Conversation
from agents.models.people import Person
from agents.models.turn import Turn
from tools.fields import ReadableJSON


class Approval(models.Model):
    """One question about one tool call, bound to its full arguments and decided once."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        APPROVED = "approved", _("Approved")
        DENIED = "denied", _("Denied")
        EXPIRED = "expired", _("Expired")

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="approvals")
    # Where it is asked.
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="approvals")
    requester = models.ForeignKey(Person, models.CASCADE, verbose_name=_("requester"), related_name="+")
    call_id = models.CharField(max_length=200)
    tool = models.CharField(_("tool"), max_length=200)
    arguments = models.JSONField(_("arguments"))
    preview = models.TextField(_("preview"), blank=True)
    can_remember = models.BooleanField(default=False)
    by_others = models.BooleanField(default=False)  # stays true even if the approvers' groups are deleted
    approvers = models.ManyToManyField(Group, verbose_name=_("approvers"), related_name="+")
    state = models.CharField(
        _("state"), max_length=10, choices=State, default=State.PENDING.value, db_index=True
    )
    decided_by = models.ForeignKey(
        Person, models.SET_NULL, verbose_name=_("decided by"), null=True, related_name="+"
    )
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        verbose_name = _("approval")
        verbose_name_plural = _("approvals")

    def __str__(self) -> str:
        return f"{self.pk}: {self.tool}"

    @classmethod
    def open_to(cls, person: Person) -> models.QuerySet[Approval]:
        """The approvals that this person is entitled to decide, whatever their state."""
        own = Q(by_others=False, requester=person)
        as_approver = Q(pk__in=cls.objects.filter(approvers__in=person.group_ids)) & ~Q(requester=person)
        return cls.objects.filter(own | as_approver) if person.is_active else cls.objects.none()


class AuditEvent(models.Model):
    """Something that was done or decided. It names people and agents in text, and so outlives them."""

    at = models.DateTimeField(_("time"), default=timezone.now, db_index=True)
    action = models.CharField(_("action"), max_length=40)
    actor = models.CharField(_("person"), max_length=150, blank=True)
    agent = models.CharField(_("agent"), max_length=64, blank=True)
    subject = models.CharField(_("subject"), max_length=200)
    details = models.JSONField(_("details"), default=dict, encoder=ReadableJSON)
    conversation_id = models.UUIDField(_("conversation"), null=True, db_index=True)
    outcome = models.TextField(_("outcome"), blank=True)
    diff = models.TextField(_("changes"), blank=True)

    class Meta:
        verbose_name = _("audit event")
        verbose_name_plural = _("audit log")

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"


class ModelCall(models.Model):
    """What one call to a model used. It stays when its conversation is deleted."""

    at = models.DateTimeField(_("time"), default=timezone.now, db_index=True)
    person = models.ForeignKey(Person, models.SET_NULL, verbose_name=_("person"), null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.SET_NULL, verbose_name=_("agent"), null=True, related_name="+")
    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, related_name="model_calls")
    purpose = models.CharField(_("purpose"), max_length=20)
    job = models.CharField(_("job"), max_length=200, blank=True)
    model = models.CharField(_("model"), max_length=300)
    input_tokens = models.PositiveIntegerField(_("input tokens"))
    cached_tokens = models.PositiveIntegerField(_("cached tokens"))
    output_tokens = models.PositiveIntegerField(_("output tokens"))
    cost = models.DecimalField(_("cost"), max_digits=18, decimal_places=8, null=True)
    first_token_ms = models.PositiveIntegerField(_("first token, ms"))
    total_ms = models.PositiveIntegerField(_("total, ms"))

    class Meta:
        verbose_name = _("model call")
        verbose_name_plural = _("model calls")


class Retention(models.Model):
    class Kind(models.TextChoices):
        CONVERSATIONS = "conversations", _("Conversations, after their last message")
        AUDIT = "audit", _("The audit log")
        MODEL_CALLS = "model_calls", _("Model calls")

    kind = models.CharField(_("what to delete"), max_length=20, choices=Kind, unique=True)
    days = models.PositiveIntegerField(
        _("after days"), validators=[MinValueValidator(1), MaxValueValidator(36500)]
    )

    class Meta:
        verbose_name = _("retention period")
        verbose_name_plural = _("retention periods")

    def __str__(self) -> str:
        return self.get_kind_display()
