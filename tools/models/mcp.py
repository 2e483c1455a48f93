import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tools import configuration
from tools.fields import ReadableJSON
from tools.secrets import SecretField, SecretMapField

VARIABLE = re.compile(r"\$\{(\w+)\}")


def folder_of(space_id: int | None) -> Path:
    """Where a space's stdio servers start. Not its workspace: a server may load code from its folder."""
    return Path(settings.MOZI_HOME, "mcp", str(space_id or "shared"))


class McpServer(models.Model):
    """An MCP server, and the tools that it listed when it was last checked."""

    class Transport(models.TextChoices):
        HTTP = "http", _("Streamable HTTP")
        SSE = "sse", _("SSE")
        STDIO = "stdio", _("stdio: a program on this machine")

    class Status(models.TextChoices):
        UNCHECKED = "unchecked", _("Not checked yet")
        UP = "up", _("Up")
        DOWN = "down", _("Down")
        SIGN_IN = "sign-in", _("Needs sign-in")

    name = models.SlugField(_("name"), max_length=40, unique=True, allow_unicode=True)
    description = models.CharField(
        _("description"),
        max_length=200,
        blank=True,
        help_text=_("Tells the model when to look for its tools."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    every_agent = models.BooleanField(
        _("every agent"), default=False, help_text=_("Agents that are not listed get all its tools.")
    )
    transport = models.CharField(_("transport"), max_length=5, choices=Transport, blank=True)
    url = models.CharField(_("URL"), max_length=2000, blank=True)
    query = SecretField(
        _("query"), help_text=_("What follows ? in the URL is moved here, as it may hold a key.")
    )
    headers = SecretMapField(_("headers"), help_text=_('As JSON: {"Authorization": "Bearer …"}'))
    oauth_issuer = models.CharField(_("issuer"), max_length=500, blank=True)
    oauth_client_id = models.CharField(_("client ID"), max_length=500, blank=True)
    oauth_client_secret = SecretField(_("client secret"))
    command = models.CharField(_("command"), max_length=1000, blank=True)
    args = models.JSONField(
        _("arguments"),
        default=list,
        blank=True,
        encoder=ReadableJSON,
        help_text=_("A JSON list. Keep a secret in the environment, and write ${NAME} here."),
    )
    env = SecretMapField(_("environment"), help_text=_('As JSON: {"NAME": "value"}'))
    cwd = models.CharField(
        _("folder"), max_length=1000, blank=True, help_text=_("Empty gives each space a folder of its own.")
    )
    shared = models.BooleanField(
        _("shared"),
        default=False,
        help_text=_(
            "One process or session for everyone. Choose it only for a server that remembers nothing."
        ),
    )
    trust_read_only = models.BooleanField(
        _("trust its read-only marks"),
        default=False,
        help_text=_("Tools that the server marks read-only run without asking, and in plan mode."),
    )
    timeout = models.PositiveIntegerField(
        _("seconds for a call"), default=60, validators=[MinValueValidator(1), MaxValueValidator(3600)]
    )

    tools = models.JSONField(default=list, blank=True, editable=False)
    status = models.CharField(
        _("status"), max_length=10, choices=Status, default=Status.UNCHECKED.value, editable=False
    )
    problem = models.TextField(_("problem"), blank=True, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False)
    checked_at = models.DateTimeField(_("checked"), null=True, editable=False)
    next_check_at = models.DateTimeField(default=timezone.now, editable=False)
    saved_at = models.DateTimeField(auto_now=True)  # connections from before are not used again

    class Meta:
        verbose_name = _("MCP server")
        verbose_name_plural = _("MCP servers")

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        self.status, self.problem, self.failures = self.Status.UNCHECKED, "", 0
        self.next_check_at = timezone.now()
        super().save(**kwargs)

    @property
    def address(self) -> str:
        return f"{self.url}?{self.query}" if self.query else self.url

    def tool_name(self, name: str) -> str:
        return f"mcp__{self.name}__{name}"

    def secrets_to_repeat(self, url: str, issuer: str, given: Collection[str]) -> list[str]:
        """Stored secrets that would go to another address, where whoever typed it could read them."""
        url, _mark, query = url.strip().partition("?")
        moved = ["query", "headers", "oauth_client_secret"] if url != self.url else []
        if issuer != self.oauth_issuer and not moved:
            moved = ["oauth_client_secret"]
        return [n for n in moved if getattr(self, n) and n not in given and not (n == "query" and query)]

    def clean(self) -> None:
        self.url, _mark, query = self.url.partition("?")
        self.query = query or self.query
        if not self.transport:
            remote = self.Transport.SSE if self.url.rstrip("/").endswith("/sse") else self.Transport.HTTP
            self.transport = (self.Transport.STDIO if self.command else remote).value
        self.env, self.headers = _texts("env", self.env), _texts("headers", self.headers)
        if self.transport == self.Transport.STDIO:
            self._clean_command()
        else:
            self.command = ""  # or an admin who may not define programs could switch back to it
            self._clean_address()

    def _clean_command(self) -> None:
        if not self.command:
            raise ValidationError({"command": _("A stdio server needs a command.")})
        args = self.args or []
        if not isinstance(args, list) or not all(isinstance(arg, str | int | float) for arg in args):
            raise ValidationError({"args": _('Write a list, such as ["--read-only"].')})
        self.args = [str(arg) for arg in args]
        if unknown := set(VARIABLE.findall(" ".join(self.args))) - set(self.env):
            message = _("%(name)s is not in this server's environment.") % {"name": min(unknown)}
            raise ValidationError({"args": message})

    def _clean_address(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValidationError({"url": _("Write an address that starts with http:// or https://.")})
        if "@" in parts.netloc:
            raise ValidationError({"url": _("Put the password in an Authorization header, not in the URL.")})
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
                message = _("The header %(name)s has a character that HTTP cannot carry.") % {"name": name}
                raise ValidationError({"headers": message})
        if self.oauth_client_id and not self.oauth_issuer:
            raise ValidationError({"oauth_issuer": _("A client ID needs the issuer that gave it out.")})


def _texts(field: str, values: Any) -> dict[str, str]:
    """People write numbers and true without quotes."""
    if not isinstance(values, dict):
        return {}  # the field has reported it
    if not all(isinstance(value, str | int | float) for value in values.values()):
        raise ValidationError({field: _("Each value must be text.")})
    return {name: str(v).lower() if isinstance(v, bool) else str(v).strip() for name, v in values.items()}


class McpCredential(models.Model):
    """One value of the OAuth client's store: tokens, a registration, or a sign-in under way."""

    server = models.ForeignKey(McpServer, models.CASCADE, related_name="credentials")
    key = models.CharField(max_length=128)
    value = SecretField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["server", "key"], name="one_credential_per_key")]


configuration.watch(McpServer)
