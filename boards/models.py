from dataclasses import replace
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.signals import m2m_changed
from django.dispatch import receiver
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.models import Person
from agents.models.provider import validate_name
from boards.ssh import keys
from boards.ssh.target import Target
from tools import configuration
from tools.secrets import SecretField
from tools.text import split_list

ADDRESS_FIELDS = ("host", "port", "jump_id")


class Board(models.Model):
    """A robot's computer, or any other Linux machine, reached over SSH."""

    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    host = models.CharField(
        _("host"),
        max_length=255,
        validators=[
            RegexValidator(r"^[\w:][\w.:%-]*\Z", _("Give a host name or an IP address, and nothing else."))
        ],
    )
    port = models.PositiveIntegerField(
        _("port"), default=22, validators=[MinValueValidator(1), MaxValueValidator(65535)]
    )
    user = models.CharField(_("user"), max_length=64, default="root")
    private_key = SecretField(_("private key"))
    password = SecretField(_("password"), help_text=_("With a private key, its passphrase."))
    host_key = models.CharField(
        _("host key"),
        max_length=2000,
        blank=True,
        help_text=_("Mozi logs in only to the machine that has this key. “Save and test” shows it."),
    )
    jump = models.ForeignKey(
        "self",
        models.PROTECT,
        verbose_name=_("jump host"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("Add it as a board of its own, with no groups."),
    )
    groups = models.ManyToManyField(
        Group,
        verbose_name=_("groups"),
        blank=True,
        related_name="+",
        help_text=_("Who may see and inspect it, and ask for changes. With none, only superusers."),
    )
    approvers = models.ManyToManyField(
        Group,
        verbose_name=_("approvers"),
        blank=True,
        related_name="+",
        help_text=_("Who approves other people's changes. With none, people approve their own."),
    )
    names_approvers = models.BooleanField(default=False, editable=False)  # outlives a deleted group
    tags = models.CharField(_("tags"), max_length=500, blank=True, help_text=_("Separated by commas."))
    ros_domain_id = models.PositiveSmallIntegerField(
        "ROS_DOMAIN_ID", null=True, blank=True, validators=[MaxValueValidator(232)]
    )
    setup_script = models.CharField(
        _("setup script"),
        max_length=500,
        blank=True,
        help_text=_("Sourced before ros2 runs. Empty finds TROS or ROS 2 under /opt."),
    )
    folder = models.CharField(
        _("working folder"), max_length=500, blank=True, help_text=_("Empty means the user's home.")
    )
    protected_paths = models.TextField(
        _("protected paths"),
        blank=True,
        help_text=_(
            "One a line, such as /opt/licence or *.token. Keys and password files are always protected."
        ),
    )
    reserve_minutes = models.PositiveIntegerField(
        _("reservation, minutes"),
        default=120,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 60)],
        help_text=_("How long asking for a change keeps the board for that person."),
    )
    monitored = models.BooleanField(
        _("monitored"), default=False, help_text=_("Refresh its line on the fleet page every five minutes.")
    )

    class Meta:
        verbose_name = _("board")
        verbose_name_plural = _("boards")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.tags = ", ".join(self.tag_list)
        problems = {}
        if Board.objects.filter(name__iexact=self.name).exclude(name=self.name).exclude(pk=self.pk).exists():
            problems["name"] = gettext("Another board has this name.")
        try:
            self.host_key = self.host_key and keys.host_key_in(self.host_key)
        except ValueError as error:
            problems["host_key"] = str(error)
        try:
            if self.private_key:
                keys.unlocked(self.private_key, self.password)
        except ValueError as error:
            problems["private_key"] = str(error)
        hop = self.jump
        while hop and hop.pk != self.pk:
            hop = hop.jump
        if hop:
            problems["jump"] = gettext("A board cannot be reached through itself.")
        if problems:
            raise ValidationError(problems)

    def check_kept_password(self) -> None:
        """Call it when the password was not entered again: it must not follow the row to another machine."""
        stored = Board.objects.filter(pk=self.pk).first()
        if not (stored and self.password) or self.private_key:
            return
        moved = any(getattr(stored, name) != getattr(self, name) for name in ADDRESS_FIELDS)
        if (
            moved
            or stored.private_key
            or (stored.host_key and stored.host_key.split()[1] not in self.host_key)
        ):
            raise ValidationError(
                {"password": gettext("The address or a key has changed, so enter the password again.")}
            )

    def note_approvers(self) -> None:
        self.names_approvers = self.approvers.exists()
        self.save(update_fields=["names_approvers"])

    @property
    def tag_list(self) -> list[str]:
        return split_list(self.tags.lower(), at_spaces=True)

    @property
    def target(self) -> Target:
        # Errors name a jump host after this board, whose users may not know of it.
        jump = replace(self.jump.target, name=f"{self.name} (jump host)") if self.jump else None
        return Target(
            self.name, self.host, self.port, self.user, self.host_key, self.private_key, self.password, jump
        )


@receiver(m2m_changed, sender=Board.approvers.through)
def _approvers_changed(instance: Board, action: str, **_kwargs: Any) -> None:
    if action.startswith("post"):
        instance.note_approvers()


class Status(models.Model):
    """What changes from hour to hour. It is apart from Board, whose every save ends the configuration's caches."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, verbose_name=_("board"))
    holder = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="+")
    held_until = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(_("checked"), null=True)
    reachable = models.BooleanField(_("reachable"), null=True)
    problem = models.JSONField(default=dict)  # see target.problem_of
    offered_host_key = models.CharField(max_length=2000, blank=True)  # seen, and not trusted
    kind = models.CharField(_("type"), max_length=200, blank=True)
    setup_script = models.CharField(_("setup script"), max_length=500, blank=True)
    temperature = models.FloatField(_("temperature, °C"), null=True)
    disk = models.FloatField(_("disk, %"), null=True)
    load = models.FloatField(_("load"), null=True)

    class Meta:
        verbose_name = _("board status")
        verbose_name_plural = _("fleet")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return str(self.board)


@receiver(models.signals.post_save, sender=Board)
def _add_status(instance: Board, created: bool, raw: bool, **_kwargs: Any) -> None:
    if created and not raw:
        Status.objects.create(board=instance)


configuration.watch(Board)
