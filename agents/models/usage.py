from datetime import date

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models.agent import Agent
from agents.models.people import Person
from agents.models.provider import Provider
from tools import configuration


class Budget(models.Model):
    """A cap on spending. It covers the calls that match all of person, group and agent that are set."""

    class Period(models.TextChoices):
        DAY = "day", _("a day")
        MONTH = "month", _("a month")

    amount = models.DecimalField(
        _("amount"),
        max_digits=14,
        decimal_places=4,
        validators=[MinValueValidator(0)],
        help_text=_("In the currency of the models' prices."),
    )
    period = models.CharField(_("period"), max_length=5, choices=Period, default=Period.DAY.value)
    person = models.ForeignKey(Person, models.CASCADE, verbose_name=_("person"), null=True, blank=True)
    group = models.ForeignKey(Group, models.CASCADE, verbose_name=_("group"), null=True, blank=True)
    agent = models.ForeignKey(Agent, models.CASCADE, verbose_name=_("agent"), null=True, blank=True)
    each_person = models.BooleanField(
        _("for each person"),
        default=False,
        help_text=_("Everyone gets this amount. Otherwise they share it."),
    )

    class Meta:
        verbose_name = _("budget")
        verbose_name_plural = _("budgets")

    def __str__(self) -> str:
        who = " · ".join(str(part) for part in (self.person, self.group, self.agent) if part) or _("everyone")
        words = (
            _("%(amount)s %(period)s each for %(who)s")
            if self.each_person
            else _("%(amount)s %(period)s for %(who)s")
        )
        return words % {
            "amount": f"{self.amount.normalize():f}",
            "period": self.get_period_display(),
            "who": who,
        }

    def clean(self) -> None:
        if self.person_id and self.group_id:
            raise ValidationError({"group": _("Choose a person or a group, not both.")})

    def covers(self, person: Person | None, agent_id: int | None) -> bool:
        """Background work, such as indexing, is nobody's: only a budget that everyone shares covers it."""
        if self.agent_id not in (None, agent_id):
            return False
        if person is None:
            return not (self.person_id or self.group_id or self.each_person)
        in_group = self.group_id is None or self.group_id in person.group_ids
        return in_group and self.person_id in (None, person.pk)

    @property
    def start(self) -> date:
        """The first day of the current period, in the server's time zone."""
        today = timezone.localdate(timezone=timezone.get_default_timezone())
        return today if self.period == self.Period.DAY else today.replace(day=1)


class Tally(models.Model):
    """What has been spent against a budget in one period, so that no check has to add up the calls."""

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="tallies")
    start = models.DateField()
    holder = models.BigIntegerField()  # the person's id, or 0 for a shared budget
    spent = models.DecimalField(max_digits=20, decimal_places=8)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["budget", "start", "holder"], name="one_tally_per_period")
        ]


class HourlyCount(models.Model):
    """One figure of the console's charts, such as failed turns, for one hour."""

    hour = models.DateTimeField()
    name = models.CharField(max_length=40)
    value = models.FloatField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["hour", "name"], name="one_count_per_hour")]


class ProviderSeat(models.Model):
    """One call in progress to a provider that limits how many there may be."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="seats")
    process = models.UUIDField()

    class Meta:
        default_permissions = ()


configuration.watch(Budget)
