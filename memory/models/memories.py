from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models import Agent, Conversation, Space
from memory.models.base import Claimable, Embeds, Searchable
from memory.search import dates
from tools import configuration, rows, words
from tools.fields import ReadableJSON

MAX_CHARACTERS = 20_000
MAX_PINNED_CHARACTERS = 2000
MAX_TAGS, LONGEST_TAG = 20, 100
SAME_RUN = timedelta(minutes=30)


def memory_shelf(agent_id: int, space_id: int | None) -> str:
    return f"s{space_id}" if space_id else f"a{agent_id}"


def _terms(text: str, at: datetime) -> list[str]:
    return [*words.terms(text), *dates.terms_of(timezone.localdate(at, timezone.get_default_timezone()))]


def _awaiting_embedding(name: str) -> models.Index:
    return models.Index(fields=["agent", "embedded_with"], name=name)


class Memory(Searchable):
    agent = models.ForeignKey(
        Agent, models.CASCADE, verbose_name=_("agent"), related_name="+", db_index=False
    )
    # Empty for a memory that all the agent's users share.
    space = models.ForeignKey(
        Space, models.CASCADE, verbose_name=_("space"), null=True, related_name="memories"
    )
    tags = models.JSONField(_("tags"), default=list, blank=True, encoder=ReadableJSON)
    at = models.DateTimeField(_("time"), default=timezone.now)
    pinned = models.BooleanField(
        _("pinned"), default=False, help_text=_("Shown to the agent in every conversation.")
    )
    # What forgetting must reach: the messages that it was learned from, and its earlier texts.
    sources = models.JSONField(default=list, blank=True)
    earlier = models.JSONField(default=list, blank=True, encoder=ReadableJSON)

    class Meta(Searchable.Meta):
        verbose_name = _("memory")
        verbose_name_plural = _("memories")
        permissions = [("others_memories", "Can reach other people's memories")]
        indexes = [
            *Searchable.Meta.indexes,
            _awaiting_embedding("memory_by_embedder"),
            models.Index(fields=["shelf"], condition=Q(pinned=True), name="pinned_memories"),
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"  # never the text: the admin's history keeps this after a deletion

    def save(self, **kwargs: Any) -> None:
        if self._state.adding:
            self.shelf = memory_shelf(self.agent_id, self.space_id)
            self._follow_last()
        self.index(_terms(" ".join([self.text, *self.tags]), self.at))
        if self.pk:
            super().save(**kwargs)
        else:
            rows.insert(self)

    def _follow_last(self) -> None:
        self.position = self.run = 0
        if last := _last_on_shelf.first(self.shelf):
            self.position = last.position + 1
            self.run = last.run if abs(self.at - last.at) <= SAME_RUN else self.position

    def clean(self) -> None:
        self.text = self.text.strip()
        self.tags = list(dict.fromkeys(filter(None, (" ".join(tag.split()) for tag in self.tags or ()))))
        if timezone.is_naive(self.at):
            self.at = timezone.make_aware(self.at)
        if not self.text:
            raise ValidationError(_("The memory is empty."))
        if len(self.text) > MAX_CHARACTERS:
            raise ValidationError(
                _("A memory can have at most %(count)d characters.") % {"count": MAX_CHARACTERS}
            )
        if len(self.tags) > MAX_TAGS or any(len(tag) > LONGEST_TAG for tag in self.tags):
            limits = {"count": MAX_TAGS, "length": LONGEST_TAG}
            raise ValidationError(_("A memory can have %(count)d tags of %(length)d characters.") % limits)
        if not 1 < self.at.year < 9999:
            raise ValidationError(_("That time is out of range."))
        if self.pinned:
            others = Memory.objects.filter(shelf=memory_shelf(self.agent_id, self.space_id), pinned=True)
            texts = [self.text, *others.exclude(pk=self.pk).values_list("text", flat=True)]
            if sum(map(len, texts)) > MAX_PINNED_CHARACTERS:
                raise ValidationError(
                    _("Pinned memories can have %(count)d characters in all. Unpin or shorten one.")
                    % {"count": MAX_PINNED_CHARACTERS}
                )


_last_on_shelf = rows.Select(Memory, "shelf = %s ORDER BY position DESC LIMIT 1")


class Forgotten(models.Model):
    """A deleted memory. Its words stay only until they have been erased everywhere; then only digests do."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    space = models.ForeignKey(Space, models.CASCADE, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    digests = models.JSONField()
    traces = models.JSONField(null=True, encoder=ReadableJSON)  # see memory.traces

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["id"], condition=Q(traces__isnull=False), name="still_to_erase")]


class Excerpt(Searchable):
    """A piece of a past conversation, or a dated summary of one."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="excerpts")
    speaker = models.CharField(max_length=150)  # both are empty for a summary
    message_position = models.PositiveIntegerField(null=True)
    at = models.DateTimeField()

    class Meta(Searchable.Meta):
        default_permissions = ()
        indexes = [*Searchable.Meta.indexes, _awaiting_embedding("excerpt_by_embedder")]

    def reindex(self) -> None:
        self.index(_terms(f"{self.speaker} {self.text}", self.at))


class Progress(Claimable):
    """How far a conversation has been indexed and consolidated, as positions of its messages."""

    conversation = models.OneToOneField(
        Conversation, models.CASCADE, primary_key=True, related_name="progress"
    )
    indexed = models.PositiveIntegerField(default=0)
    consolidated = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        default_permissions = ()


class MemorySettings(Embeds):
    agent = models.OneToOneField(Agent, models.CASCADE, verbose_name=_("agent"), related_name="+")
    consolidate = models.BooleanField(
        _("consolidate"),
        default=True,
        help_text=_("Spend a model call on drawing facts and a summary from each finished conversation."),
    )

    class Meta:
        verbose_name = _("memory settings")
        verbose_name_plural = _("memory settings")

    def __str__(self) -> str:
        return str(self.agent)

    def searchables(self) -> list[models.QuerySet[Any]]:
        return [Memory.objects.filter(agent=self.agent_id), Excerpt.objects.filter(agent=self.agent_id)]


@configuration.cached
def settings_of(agent_id: int) -> MemorySettings:
    stored = MemorySettings.objects.select_related("embedding_provider").filter(agent=agent_id)
    return stored.first() or MemorySettings(agent_id=agent_id)


configuration.watch(MemorySettings)
