from typing import Any

from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models import Agent
from agents.models.provider import validate_name
from memory.models.base import Claimable, Embeds, Searchable
from tools import configuration


class Collection(Embeds):
    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    agents = models.ManyToManyField(
        Agent, verbose_name=_("agents"), related_name="+", help_text=_("The agents that can search it.")
    )
    # A flag and not "no groups", or deleting a group would open its collections to all.
    everyone = models.BooleanField(
        _("open to everyone"), default=False, help_text=_("Only such collections are used in group chats.")
    )
    groups = models.ManyToManyField(
        Group,
        verbose_name=_("groups"),
        blank=True,
        related_name="+",
        help_text=_("Otherwise, who may read it."),
    )

    class Meta:
        verbose_name = _("collection")
        verbose_name_plural = _("collections")

    def __str__(self) -> str:
        return self.name

    @property
    def shelf(self) -> str:
        return f"c{self.pk}"

    def searchables(self) -> list[models.QuerySet[Any]]:
        return [Passage.objects.filter(shelf=self.shelf)]


class Document(models.Model):
    collection = models.ForeignKey(
        Collection, models.CASCADE, verbose_name=_("collection"), related_name="documents"
    )
    name = models.CharField(_("name"), max_length=255)

    class Meta:
        verbose_name = _("document")
        verbose_name_plural = _("documents")
        constraints = [models.UniqueConstraint(fields=["collection", "name"], name="one_document_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def newest(self) -> Edition:
        return max(self.editions.all(), key=lambda edition: edition.pk)


class Edition(Claimable):
    """One upload of a document. It takes the place of the one before only when it is wholly indexed."""

    class State(models.TextChoices):
        INDEXING = "indexing", _("Indexing")
        READY = "ready", _("Ready")
        FAILED = "failed", _("Failed")

    # Empty once it is replaced or deleted: its passages are then removed in the background.
    document = models.ForeignKey(Document, models.SET_NULL, null=True, related_name="editions")
    name = models.CharField(max_length=255)  # of the file
    state = models.CharField(max_length=10, choices=State, default=State.INDEXING.value, db_index=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)
    uploaded_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()


class Upload(models.Model):
    """Apart from its edition, because SQLite rewrites a whole row for each step of progress."""

    edition = models.OneToOneField(Edition, models.CASCADE, primary_key=True, related_name="upload")
    data = models.BinaryField()

    class Meta:
        default_permissions = ()


class Passage(Searchable):
    edition = models.ForeignKey(Edition, models.CASCADE, related_name="passages")
    place = models.CharField(max_length=200)  # the page, sheet or heading

    class Meta(Searchable.Meta):
        default_permissions = ()


configuration.watch(Collection)
