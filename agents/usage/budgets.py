"""Budgets are checked before each model call, and charged in the transaction that books it."""

from datetime import datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import F, Q, Sum
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.conversations import tell
from agents.errors import Refused
from agents.models import Agent, Budget, ChatModel, ModelCall, Person, Tally
from agents.models.people import current_person
from tools import configuration
from tools.apply import Entry, Section, related

WARNING_SHARE = Decimal("0.8")


@configuration.cached
def _all() -> list[Budget]:
    return list(Budget.objects.select_related("person", "group", "agent").order_by("pk"))


def covering(person_id: int | None, agent_id: int | None) -> list[Budget]:
    if not (budgets := _all()):
        return []
    person = current_person(person_id) if person_id else None
    return [budget for budget in budgets if budget.covers(person, agent_id)]


def tally(budget: Budget, person_id: int | None) -> Tally:
    holder = person_id if person_id and budget.each_person else 0
    place = {"budget": budget, "start": budget.start, "holder": holder}
    start_from: dict[str, Any] = {"spent": partial(_add_up, budget, holder)}
    return Tally.objects.get_or_create(**place, defaults=start_from)[0]


def _add_up(budget: Budget, holder: int) -> Decimal:
    """A budget that is set in the middle of a period counts what that period has already spent."""
    scope = {
        "person": holder or budget.person_id,
        "person__groups": budget.group_id,
        "agent": budget.agent_id,
    }
    since = datetime.combine(budget.start, time(), timezone.get_default_timezone())
    calls = ModelCall.objects.filter(at__gte=since, **{name: value for name, value in scope.items() if value})
    return calls.aggregate(total=Sum("cost"))["total"] or Decimal(0)


@receiver(post_save, sender=Budget)
def _count_again(instance: Budget, **_kwargs: Any) -> None:
    instance.tallies.all().delete()


def check(person_id: int | None, agent_id: int | None) -> None:
    for budget in covering(person_id, agent_id):
        if tally(budget, person_id).spent >= budget.amount:
            words = _(
                "The budget of %(budget)s is used up. Wait for the next period, or ask an admin to raise it."
            )
            raise Refused(words % {"budget": budget}, 429)


def charge(person_id: int | None, agent_id: int | None, cost: Decimal) -> None:
    """Call it before the call's own row is stored."""
    for budget in covering(person_id, agent_id):
        row = Tally.objects.filter(pk=tally(budget, person_id).pk)
        row.update(spent=F("spent") + cost)
        spent = row.get().spent
        if spent - cost < budget.amount * WARNING_SHARE <= spent:
            # Afterwards, because telling someone locks their conversation, and this may be in another's.
            transaction.on_commit(partial(_warn, budget, person_id, spent), robust=True)


def _warn(budget: Budget, person_id: int | None, spent: Decimal) -> None:
    shared = not (budget.each_person or budget.person_id)
    for person in Person.objects.filter(
        Q(pk=person_id) | Q(is_superuser=True) if shared else Q(pk=person_id)
    ):
        with person.speaking():
            words = _("%(percent)d%% of the budget of %(budget)s has been spent.")
            tell(person.pk, words % {"percent": min(100, 100 * spent / budget.amount), "budget": budget})


def warning() -> str:
    """Names the models that a budget covers but cannot count."""
    agent_ids = {budget.agent_id for budget in _all()}
    agents = (
        Agent.objects.all() if None in agent_ids else Agent.objects.filter(pk__in=filter(None, agent_ids))
    )
    used = Q(pk__in=agents.values("model")) | Q(pk__in=agents.values("fallbacks__model"))
    unpriced = ChatModel.objects.filter(used, Q(input_price=None) | Q(output_price=None)).select_related(
        "provider"
    )
    words = _(
        "Budgets cannot count %(models)s: set the input and output prices under Models, to 0 if it is free."
    )
    return words % {"models": ", ".join(map(str, unpriced))} if unpriced else ""


class Budgets(Section[Budget]):
    name = "budgets"
    model = Budget
    order = 60
    key = "period"
    fields = ("amount", "person", "group", "agent", "each_person")

    def find(self, entry: Entry) -> Budget:
        subjects = {"person": Person, "group": Group, "agent": Agent}
        lookup = {
            name: related(name, model, entry[name]) if entry.get(name) else None
            for name, model in subjects.items()
        }
        lookup["period"] = str(entry.get("period") or Budget.Period.DAY).strip().lower()
        lookup["each_person"] = (
            self.convert(Budget._meta.get_field("each_person"), entry.get("each_person")) is True
        )
        return self.rows().filter(**lookup).first() or Budget(**lookup)
