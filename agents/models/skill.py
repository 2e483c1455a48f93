import re
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models.people import Person
from tools import configuration


def slug(name: str) -> str:
    """What makes two skills' names the same, and a safe name for a folder."""
    return re.sub(r"[^\w+]+", "-", name.casefold()).strip("-")[:64] or "skill"


class SkillText(models.Model):
    name = models.CharField(_("name"), max_length=64)
    description = models.CharField(
        _("description"),
        max_length=1024,
        blank=True,
        help_text=_("When to use it. The agent chooses by this."),
    )
    instructions = models.TextField(
        _("instructions"),
        validators=[MaxLengthValidator(512 * 1024)],
        help_text=_("Markdown. A whole SKILL.md, with its frontmatter, works too."),
    )

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Skill(SkillText):
    """A skill that was written in the admin or installed. Those in folders have no row."""

    key = models.CharField(max_length=64, unique=True, editable=False)
    always = models.BooleanField(
        _("always"),
        default=False,
        help_text=_("Put the whole text in every prompt, as far as there is room."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    source = models.CharField(_("source"), max_length=500, blank=True)

    class Meta:
        verbose_name = _("skill")
        verbose_name_plural = _("skills")

    def save(self, **kwargs: Any) -> None:
        self.key = slug(self.name)
        super().save(**kwargs)

    def clean(self) -> None:
        if Skill.objects.filter(key=slug(self.name)).exclude(pk=self.pk).exists():
            raise ValidationError({"name": _("There is a skill of this name already.")})


class SkillFile(models.Model):
    skill = models.ForeignKey(Skill, models.CASCADE, related_name="files")
    path = models.CharField(max_length=250)
    data = models.BinaryField()

    class Meta:
        default_permissions = ()


class SkillProposal(SkillText):
    """No agent sees it until an admin approves it."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")

    proposer = models.ForeignKey(
        Person, models.SET_NULL, verbose_name=_("proposer"), null=True, related_name="+"
    )
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.PENDING.value)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("proposed skill")
        verbose_name_plural = _("proposed skills")


configuration.watch(Skill)
