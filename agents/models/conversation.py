import shutil
import uuid
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.db.models import Q
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models.agent import Agent, Mode
from agents.models.people import Person
from agents.transcript import File, text_of
from tools.fields import ReadableJSON


class Chat(models.Model):
    """One private or group chat. Its address means something only to the bots app."""

    address = models.CharField(max_length=400, unique=True)
    is_group = models.BooleanField(default=False)
    title = models.CharField(_("title"), max_length=200, blank=True)
    members = models.ManyToManyField(Person, related_name="chats")

    class Meta:
        verbose_name = _("chat")
        verbose_name_plural = _("chats")

    def __str__(self) -> str:
        return self.title or self.address


class Space(models.Model):
    """An agent's audience: one person, or one group chat. Nothing crosses from one space to another."""

    agent = models.ForeignKey(Agent, models.PROTECT, verbose_name=_("agent"), related_name="spaces")
    person = models.ForeignKey(Person, models.CASCADE, null=True, blank=True, related_name="spaces")
    chat = models.ForeignKey(Chat, models.CASCADE, null=True, blank=True, related_name="spaces")

    class Meta:
        verbose_name = _("space")
        verbose_name_plural = _("spaces")
        constraints = [
            models.UniqueConstraint(fields=["agent", "person"], name="one_space_per_person"),
            models.UniqueConstraint(fields=["agent", "chat"], name="one_space_per_group"),
            models.CheckConstraint(
                condition=Q(person=None, chat__isnull=False) | Q(person__isnull=False, chat=None),
                name="space_has_one_audience",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.agent} · {self.person or self.chat}"


def workspace_folder(space_id: int) -> Path:
    return Path(settings.MOZI_HOME, "workspaces", str(space_id))


class Conversation(models.Model):
    """An append-only list of messages. One person speaks in it, and its turns run with their rights."""

    class Kind(models.TextChoices):
        CHAT = "chat", _("Chat")
        API = "api", _("API call")
        JOB = "job", _("Job")
        SUBAGENT = "subagent", _("Subagent")
        BACKGROUND = "background", _("Background work")

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    space = models.ForeignKey(Space, models.CASCADE, verbose_name=_("space"), related_name="conversations")
    # The space's agent again, which spares every turn a join.
    agent = models.ForeignKey(Agent, models.PROTECT, verbose_name=_("agent"), related_name="+")
    person = models.ForeignKey(Person, models.CASCADE, verbose_name=_("person"), related_name="conversations")
    chat = models.ForeignKey(
        Chat, models.CASCADE, verbose_name=_("chat"), null=True, related_name="conversations"
    )
    # The conversation that a subagent works for. Its mode holds, and approvals are asked there.
    root = models.ForeignKey("self", models.CASCADE, null=True, related_name="branches")
    kind = models.CharField(_("kind"), max_length=10, choices=Kind, default=Kind.CHAT.value)
    title = models.CharField(_("title"), max_length=200, blank=True)
    wants_title = models.BooleanField(null=True)  # empty where nobody sees titles; false once it has one
    unread = models.BooleanField(default=False)
    model = models.CharField(_("model"), max_length=300, blank=True)
    mode = models.CharField(_("mode"), max_length=20, choices=Mode, default=Mode.DEFAULT.value)
    length = models.PositiveIntegerField(_("messages"), default=0)
    context_start = models.PositiveIntegerField(default=0)  # the model sees the messages after this position
    summary = models.TextField(blank=True, default="")  # what the model is told of the messages before it
    epoch = models.PositiveIntegerField(default=0)  # raised whenever history that was sent is altered
    state = models.JSONField(default=dict)  # each feature keeps its own key
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    updated_at = models.DateTimeField(_("last message"), default=timezone.now, db_index=True)
    # On a platform, a person's messages go to the conversation that they opened or resumed last.
    current_since = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")

    def __str__(self) -> str:
        return self.title or str(_("New conversation"))


class Role(models.TextChoices):
    USER = "user", _("User")
    ASSISTANT = "assistant", _("Assistant")
    TOOL = "tool", _("Tool")
    NOTICE = "notice", _("Notice")  # from Mozi to the person; the model never sees it
    CONTEXT = "context", _("Context")  # from Mozi to the model; the person never sees it


class Message(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    turn = models.ForeignKey("Turn", models.SET_NULL, null=True, related_name="messages")
    # Empty while the message waits for a running turn to reach its next step.
    position = models.PositiveIntegerField(null=True)
    role = models.CharField(max_length=10, choices=Role)
    parts = models.JSONField(encoder=ReadableJSON)
    text = models.TextField()  # what a person reads of the parts, for lists and search
    replay = models.JSONField(null=True)
    excluded = models.BooleanField(default=False)  # kept, but no longer sent to the model
    author = models.ForeignKey(Person, models.CASCADE, null=True, related_name="+", db_index=False)
    client_id = models.CharField(max_length=300, null=True)
    approval = models.ForeignKey("Approval", models.SET_NULL, null=True, related_name="notices")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = _("message")
        verbose_name_plural = _("messages")
        indexes = [models.Index(fields=["author", "created_at"], name="message_by_author")]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "position"], name="one_message_per_position"),
            models.UniqueConstraint(
                fields=["conversation", "client_id"],
                condition=Q(client_id__isnull=False),
                name="one_message_per_client_id",
            ),
        ]

    def save(self, **kwargs: Any) -> None:
        self.text = text_of(self.parts)
        super().save(**kwargs)

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if part["type"] == "file"]


class Attachment(models.Model):
    """A file as it was sent. The copy in the workspace may change; this one never does."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="attachments")
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=100)
    size = models.PositiveBigIntegerField()
    workspace_path = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def part(self) -> File:
        return {
            "type": "file",
            "id": str(self.id),
            "name": self.name,
            "media_type": self.media_type,
            "size": self.size,
        }


def attachment_path(attachment_id: object) -> Path:
    name = str(attachment_id)
    return Path(settings.MOZI_HOME, "attachments", name[:2], name)


@receiver(post_delete, sender=Attachment)
def _remove_file(instance: Attachment, **_kwargs: Any) -> None:
    path = attachment_path(instance.id)
    transaction.on_commit(lambda: path.unlink(missing_ok=True))


@receiver(post_delete, sender=Space)
def _remove_workspace(instance: Space, **_kwargs: Any) -> None:
    folder = workspace_folder(instance.pk)
    transaction.on_commit(lambda: shutil.rmtree(folder, ignore_errors=True))
