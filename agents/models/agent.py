import re

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.models.people import Person
from agents.models.provider import ChatModel, validate_name
from tools import configuration
from tools.secrets import SecretMapField
from tools.text import split_list, storable

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Mode(models.TextChoices):
    """How freely tools run in a conversation, from the most careful to the least."""

    PLAN = "plan", _("Plan: read only")
    DEFAULT = "default", _("Default: ask before changes")
    ACCEPT_EDITS = "accept-edits", _("Accept edits: change files without asking")
    YOLO = "yolo", _("Yolo: ask only for high risks")


def validate_paths(text: str) -> None:
    if not all(line.strip().startswith("/") for line in text.splitlines() if line.strip()):
        raise ValidationError(_("Write one absolute path on each line."))


class Agent(models.Model):
    class SkillChoice(models.TextChoices):
        ALL = "all", _("All skills")
        ONLY = "only", _("Only those listed")
        EXCEPT = "except", _("All except those listed")

    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    description = models.CharField(
        _("description"), max_length=200, blank=True, help_text=_("Shown in WebChat.")
    )
    model = models.ForeignKey(ChatModel, models.PROTECT, verbose_name=_("model"), related_name="+")
    system_prompt = models.TextField(
        _("prompt"), blank=True, help_text=_("Who the agent is and how it works.")
    )
    groups = models.ManyToManyField(
        Group, verbose_name=_("groups"), blank=True, help_text=_("Who may use it. With none, everyone may.")
    )
    people = models.ManyToManyField(
        Person,
        verbose_name=_("other people"),
        blank=True,
        help_text=_("Admitted although in none of the groups."),
    )
    max_steps = models.PositiveIntegerField(
        _("step cap"), default=40, validators=[MinValueValidator(1)], help_text=_("Model calls in one turn.")
    )
    messages_per_minute = models.PositiveIntegerField(
        _("messages a minute"), default=60, help_text=_("For each person. 0 means no limit.")
    )
    temperature = models.FloatField(
        _("temperature"), null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(2)]
    )
    max_output_tokens = models.PositiveIntegerField(
        _("output cap"), null=True, blank=True, validators=[MinValueValidator(1)], help_text=_("In tokens.")
    )
    reasoning_effort = models.CharField(
        _("reasoning effort"),
        max_length=10,
        blank=True,
        choices=[(effort, effort) for effort in ("none", "minimal", "low", "medium", "high", "xhigh", "max")],
    )
    freest_mode = models.CharField(
        _("freest mode"),
        max_length=20,
        choices=Mode,
        default=Mode.YOLO.value,
        help_text=_("People can choose this mode or a more careful one."),
    )
    approval_hours = models.PositiveIntegerField(
        _("hours to approve"),
        default=24,
        validators=[MinValueValidator(1), MaxValueValidator(8760)],
        help_text=_("An approval that nobody has decided by then is denied."),
    )
    skill_choice = models.CharField(
        _("skills"), max_length=6, choices=SkillChoice, default=SkillChoice.ALL.value
    )
    skill_names = models.TextField(
        _("listed skills"), blank=True, help_text=_("One on each line: a name, or a pattern such as ros-*.")
    )
    shell_paths = models.TextField(
        _("extra read-only paths"), blank=True, validators=[validate_paths], help_text=_("One on each line.")
    )
    shell_bin = models.TextField(
        _("extra PATH entries"), blank=True, validators=[validate_paths], help_text=_("One on each line.")
    )
    shell_variables = SecretMapField(
        _("environment variables"),
        help_text=_(
            'For skills that need one, as JSON: {"NAME": "value"}. Whoever can use the shell can read them.'
        ),
    )
    shell_network = models.BooleanField(
        _("network"), default=False, help_text=_("Let the shell reach the web, through the address guard.")
    )
    shell_unconfined = models.BooleanField(
        _("run unconfined"),
        default=False,
        help_text=_(
            "No sandbox: whoever uses this agent can read and change everything that the server can."
        ),
    )

    class Meta:
        verbose_name = _("agent")
        verbose_name_plural = _("agents")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        variables = self.shell_variables if isinstance(self.shell_variables, dict) else {}
        for name, value in variables.items():
            if not (_VARIABLE.fullmatch(str(name)) and isinstance(value, str) and storable(value) == value):
                words = _(
                    "Name each variable with letters, digits and underscores, and put its value in quotes."
                )
                raise ValidationError({"shell_variables": words})

    @property
    def listed_skills(self) -> list[str]:
        return split_list(self.skill_names)

    def permitted(self, mode: str) -> str:
        """The mode, or the freest one that this agent allows."""
        return min(mode, self.freest_mode, key=Mode.values.index)


class Fallback(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="fallbacks")
    model = models.ForeignKey(ChatModel, models.PROTECT, verbose_name=_("model"), related_name="+")
    order = models.PositiveIntegerField(_("order"), default=0)

    class Meta:
        verbose_name = _("fallback")
        verbose_name_plural = _("fallbacks")
        ordering = ["order", "pk"]

    def __str__(self) -> str:
        return str(self.model)


class ToolRule(models.Model):
    class Decision(models.TextChoices):
        ALLOW = "allow", _("Allow")
        ASK = "ask", _("Ask")
        DENY = "deny", _("Deny")

    tool = models.CharField(_("tool"), max_length=200, help_text=_("A name, or a pattern such as device_*."))
    decision = models.CharField(_("decision"), max_length=5, choices=Decision)
    agent = models.ForeignKey(
        Agent,
        models.CASCADE,
        verbose_name=_("agent"),
        null=True,
        blank=True,
        help_text=_("Empty means every agent."),
    )
    group = models.ForeignKey(
        Group,
        models.CASCADE,
        verbose_name=_("group"),
        null=True,
        blank=True,
        help_text=_("Empty means everyone."),
    )
    approvers = models.ForeignKey(
        Group,
        models.PROTECT,
        verbose_name=_("approvers"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("Who decides when it asks. Empty means the requester."),
    )

    class Meta:
        verbose_name = _("tool rule")
        verbose_name_plural = _("tool rules")

    def __str__(self) -> str:
        return f"{self.tool}: {self.decision}"


configuration.watch(Agent, Fallback, ToolRule)
