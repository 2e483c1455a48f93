from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _
lazy import holidays

from tools import configuration


def validate_country(code: str) -> None:
    try:
        holidays.country_holidays(code)
    except NotImplementedError, TypeError:
        raise ValidationError(_("Unknown country. Use a code such as CN, US or DE.")) from None


class Policy(models.Model):
    """The installation's settings for jobs. It has one row, or none while all are at their defaults."""

    country = models.CharField(
        _("country"),
        max_length=3,
        default="CN",
        help_text=_("Whose official calendar gives the working days."),
    )
    jobs_per_person = models.PositiveIntegerField(
        _("jobs a person"), default=1000, help_text=_("Finished jobs do not count.")
    )
    agent_jobs_per_person = models.PositiveIntegerField(_("agent jobs a person"), default=50)
    shortest_agent_interval = models.PositiveIntegerField(
        _("shortest interval of agent jobs"),
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 86400)],
        help_text=_("In seconds."),
    )
    failures_before_pause = models.PositiveIntegerField(
        _("failures before a pause"),
        default=3,
        validators=[MinValueValidator(1), MaxValueValidator(1000)],
        help_text=_("A job is paused when this many runs in a row fail or are not delivered."),
    )
    warned_of_year = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        verbose_name = verbose_name_plural = _("job settings")

    def __str__(self) -> str:
        return str(_("Job settings"))

    @classmethod
    def stored(cls) -> Policy:
        return cls.objects.get_or_create(pk=1)[0]

    def clean(self) -> None:
        self.country = self.country.upper()
        validate_country(self.country)


@configuration.cached
def current_policy() -> Policy:
    return Policy.objects.first() or Policy()


class CalendarDay(models.Model):
    """A day on which the company differs from the official calendar."""

    date = models.DateField(_("date"), unique=True)
    working = models.BooleanField(
        _("working day"), default=False, help_text=_("Off for a shutdown day, on for an extra working day.")
    )
    note = models.CharField(_("note"), max_length=200, blank=True)

    class Meta:
        verbose_name = _("calendar day")
        verbose_name_plural = _("calendar days")

    def __str__(self) -> str:
        return str(self.date)


configuration.watch(Policy, CalendarDay)
