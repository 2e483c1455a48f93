"""What the web tools may reach, and how they search."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from tools import configuration
from tools.net import search
from tools.net.addresses import Rule
from tools.secrets import SecretField


class AllowedAddress(models.Model):
    address = models.CharField(
        _("address"),
        max_length=255,
        help_text=_(
            "A private host or network that every agent, and any link that people send, may reach: "
            "wiki.corp.example, *.corp.example, 10.0.0.7 or 10.2.0.0/16."
        ),
    )
    port = models.PositiveIntegerField(
        _("port"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(65535)],
        help_text=_("Empty allows every port, those of databases too."),
    )
    note = models.CharField(_("note"), max_length=200, blank=True)

    class Meta:
        verbose_name = _("allowed address")
        verbose_name_plural = _("allowed addresses")
        ordering = ["address", "port"]

    def __str__(self) -> str:
        return f"{self.address}:{self.port}" if self.port else self.address

    def rule(self) -> Rule:
        return Rule.parse(self.address, self.port)

    def clean(self) -> None:
        try:
            self.rule()
        except ValueError:
            message = _("Write only a host name, an IP address or a network: no http://, path or port.")
            raise ValidationError({"address": message}) from None


class SearchService(models.Model):
    KINDS = [
        *((kind, engine.label) for kind, engine in search.ENGINES.items()),
        (search.KEYLESS, _("Public search pages (no key)")),
    ]

    name = models.CharField(_("name"), max_length=100, unique=True)
    kind = models.CharField(_("kind"), max_length=20, choices=KINDS)
    api_key = SecretField(_("API key"))
    base_url = models.CharField(
        _("address"),
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"^https?://\S+$", _("Start the address with http:// or https://."))],
        help_text=_("Needed for SearXNG. For the others, empty means the vendor's own."),
    )
    order = models.PositiveSmallIntegerField(
        _("order"), default=1, help_text=_("The lowest is asked first. If it fails, the next is asked.")
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("search service")
        verbose_name_plural = _("search services")
        ordering = ["order", "pk"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        engine = search.ENGINES.get(self.kind)
        if engine and engine.needs_key and not self.api_key and self.enabled:
            raise ValidationError({"api_key": _("This service needs a key.")})
        if engine and not (engine.address or self.base_url):
            raise ValidationError({"base_url": _("This service needs an address.")})


configuration.watch(AllowedAddress, SearchService)


@configuration.cached
def allowed_rules() -> list[Rule]:
    return [row.rule() for row in AllowedAddress.objects.all()]


@configuration.cached
def search_services() -> list[SearchService]:
    return list(SearchService.objects.filter(enabled=True))
