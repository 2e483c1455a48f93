from urllib.parse import urlsplit

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.models import Person
from agents.models.provider import validate_name
from tools.secrets import SecretField

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERYONE = "*"


class SignInMethod(models.Model):
    """A service that vouches for the company's staff."""

    class Kind(models.TextChoices):
        FEISHU = "feishu", _("Feishu")
        DINGTALK = "dingtalk", _("DingTalk")
        WECOM = "wecom", _("WeCom")
        OIDC = "oidc", "OpenID Connect"

    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    label = models.CharField(
        _("label"), max_length=60, blank=True, help_text=_("On the button. Empty means the kind's name.")
    )
    client_id = models.CharField(
        _("client ID"),
        max_length=255,
        help_text=_("Feishu: the App ID. DingTalk: the Client ID (AppKey). WeCom: the company ID."),
    )
    client_secret = SecretField(_("client secret"))
    agent_id = models.CharField("AgentId", max_length=20, blank=True)
    tenant = models.CharField(
        _("tenant"),
        max_length=255,
        blank=True,
        help_text=_(
            "Feishu: the tenant key, or empty for the app's own. DingTalk: the CorpId. OpenID Connect: a claim "
            "that only your staff have, such as hd=example.com, or * if the provider has no other users."
        ),
    )
    url = models.CharField(
        _("address"),
        max_length=255,
        blank=True,
        help_text=_(
            "OpenID Connect: the issuer. Lark: https://open.larksuite.com. Otherwise leave it empty."
        ),
    )
    create_accounts = models.BooleanField(
        _("create accounts"),
        default=False,
        help_text=_(
            "Anyone in the tenant gets an account by signing in, and with it every agent that has no groups. "
            "Otherwise only invited people, and those who have linked their account, get in."
        ),
    )
    groups = models.ManyToManyField(
        Group,
        verbose_name=_("groups"),
        blank=True,
        related_name="+",
        limit_choices_to={"permissions": None},
        help_text=_("For the accounts that it creates. A group with permissions cannot be given this way."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("sign-in method")
        verbose_name_plural = _("sign-in methods")
        default_permissions = ()  # whoever edits one can sign in as anyone, so only a superuser may

    def __str__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        return self.label or (self.name if self.kind == self.Kind.OIDC else self.get_kind_display())

    @property
    def platform(self) -> str:
        """Of the identities that it vouches for. WeCom's AI bot has ids of its own."""
        return "wecom-app" if self.kind == self.Kind.WECOM else self.kind

    def clean(self) -> None:
        self.url = self.url.removesuffix("/.well-known/openid-configuration").rstrip("/")
        needs = {"dingtalk": ["tenant"], "wecom": ["agent_id"], "oidc": ["url", "tenant"]}.get(self.kind, [])
        problems = {
            n: _("This field is required.") for n in ("client_secret", *needs) if not getattr(self, n)
        }
        if self.url and not is_secure(self.url):
            problems["url"] = _("Expected an address that starts with https://.")
        if self.kind == self.Kind.OIDC and self.tenant not in ("", EVERYONE) and not all(self.claim):
            problems["tenant"] = _("Write a claim and its value, such as hd=example.com, or *.")
        if problems:
            raise ValidationError(problems)

    @property
    def claim(self) -> tuple[str, str]:
        name, _equals, value = self.tenant.partition("=")
        return name.strip(), value.strip()


def is_secure(address: str) -> bool:
    try:
        url = urlsplit(address)
    except ValueError:
        return False
    return bool(url.hostname) and (
        url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK)
    )


class Invitation(models.Model):
    """A link that lets its holder into one account, once. Only its digest is stored."""

    person = models.OneToOneField(Person, models.CASCADE, verbose_name=_("person"), related_name="+")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    # Empty when it was made by a command, whose operator has every right.
    invited_by = models.ForeignKey(
        Person, models.CASCADE, verbose_name=_("invited by"), null=True, related_name="+"
    )
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")
        default_permissions = ()  # it goes with the permission to add people

    def __str__(self) -> str:
        return str(self.person)
