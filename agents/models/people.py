import hashlib
import secrets
from contextlib import AbstractContextManager
from functools import cached_property
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AbstractUser, Group
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import translation
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from tools import configuration

_TERMINAL = "terminal."


def validate_time_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValidationError(_("Unknown time zone. Use a name such as Asia/Shanghai.")) from None


class Person(AbstractUser):
    """One employee, on every platform."""

    first_name = last_name = None  # type: ignore[assignment]
    name = models.CharField(pgettext_lazy("of a person", "name"), max_length=150, blank=True)
    time_zone = models.CharField(
        _("time zone"),
        max_length=64,
        blank=True,
        validators=[validate_time_zone],
        help_text=_("Such as Asia/Shanghai. Empty means the server's."),
    )
    language = models.CharField(
        _("language"),
        max_length=10,
        blank=True,
        choices=settings.LANGUAGES,
        help_text=_("Empty means the browser's."),
    )

    at_terminal = False  # this request came with a terminal's token

    class Meta:
        verbose_name = _("person")
        verbose_name_plural = _("people")

    def get_full_name(self) -> str:
        return self.name or self.username

    get_short_name = get_full_name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.TIME_ZONE)

    @cached_property
    def group_ids(self) -> frozenset[int]:
        return frozenset(self.groups.values_list("pk", flat=True))

    def speaking(self) -> AbstractContextManager[None]:
        """Within this, text is translated for this person."""
        return translation.override(self.language or translation.get_language())


@configuration.cached
def current_person(person_id: int) -> Person:
    """The person with the rights that they have at this moment."""
    return Person.objects.get(pk=person_id)


class Token(models.Model):
    """An API token. Only its digest is stored."""

    person = models.ForeignKey(Person, models.CASCADE, verbose_name=_("person"), related_name="tokens")
    name = models.CharField(_("name"), max_length=100, blank=True, help_text=_("What it is for."))
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(_("ends with"), max_length=4, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return f"{self.person} …{self.ending}"

    def issue(self) -> str:
        """Store the token and return its text, which cannot be read again."""
        text = f"mozi_{secrets.token_urlsafe(32)}"
        self.digest, self.ending = self.digest_of(text), text[-4:]
        self.save()
        return text

    @staticmethod
    def digest_of(text: str) -> str:
        return hashlib.sha256(text.strip().encode()).hexdigest()

    @classmethod
    def holder(cls, text: str) -> Person | None:
        if not text.startswith(_TERMINAL):
            return Person.objects.filter(tokens__digest=cls.digest_of(text), is_active=True).first()
        try:
            person_id = signing.loads(text.removeprefix(_TERMINAL), salt=_TERMINAL, max_age=600)
        except signing.BadSignature:
            return None
        if person := Person.objects.filter(pk=person_id, is_active=True).first():
            person.at_terminal = True
        return person

    @staticmethod
    def for_terminal(person_id: int) -> str:
        """A token for the next few minutes. Making one takes the home's key, and no route does it."""
        return _TERMINAL + signing.dumps(person_id, salt=_TERMINAL)


configuration.watch(Person, Group)
