from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models import Agent, Person
from bots.models.bot import Bot
from bots.platforms.registry import platform_choices


class Identity(models.Model):
    """One human on one platform. Identities are never merged by name or email."""

    platform = models.CharField(_("platform"), max_length=20, choices=platform_choices)
    tenant = models.CharField(max_length=320, blank=True)
    external_id = models.CharField(max_length=320)
    name = models.CharField(_("name"), max_length=150, blank=True)
    person = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="identities")
    linked = models.BooleanField(
        default=False
    )  # to an account; otherwise its person was made on first contact

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["platform", "tenant", "external_id"], name="one_identity")
        ]

    def __str__(self) -> str:
        return self.name or self.external_id


class Contact(models.Model):
    """Someone who has written to one bot, and what was decided about them."""

    class Standing(models.TextChoices):
        NONE = "none", _("By the bot's rules")
        REQUESTED = "requested", _("Asks for access")
        ADMITTED = "admitted", _("Admitted")
        BLOCKED = "blocked", _("Blocked")

    bot = models.ForeignKey(Bot, models.CASCADE, verbose_name=_("bot"), related_name="contacts")
    identity = models.ForeignKey(Identity, models.CASCADE, related_name="contacts")
    sender_id = models.CharField(_("platform id"), max_length=320)
    aliases = models.JSONField(default=list)
    insider = models.BooleanField(_("in the organisation"), default=False)
    standing = models.CharField(_("standing"), max_length=10, choices=Standing, default=Standing.NONE.value)
    # The agent among whose people the listing or admission put them, so that it can be taken back.
    granted = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="+")
    told_at = models.DateTimeField(null=True)  # when they were last told that they may not talk
    created_at = models.DateTimeField(_("first message"), default=timezone.now)

    class Meta:
        verbose_name = _("sender")
        verbose_name_plural = _("senders")
        constraints = [models.UniqueConstraint(fields=["bot", "sender_id"], name="one_contact_per_sender")]

    def __str__(self) -> str:
        return self.identity.name or self.sender_id


class LinkCode(models.Model):
    """A person's one-time code. Sending it to a bot names a contact, which the person then confirms."""

    person = models.OneToOneField(Person, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    contact = models.ForeignKey(Contact, models.CASCADE, null=True, related_name="+")

    class Meta:
        default_permissions = ()
