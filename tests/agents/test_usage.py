import threading
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from agents.conversations import locked, open_conversation
from agents.models import Budget, ChatModel, HourlyCount, ModelCall, ProviderSeat, Turn
from agents.transcript import text_part
from agents.turns import lifecycle, sweep
from agents.usage import budgets
from mozi_site.apply import apply, export
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.waiting import eventually
from tools import configuration

LONG = " ".join(f"word{n}" for n in range(60))


@pytest.fixture
def priced(site, model):
    """Each call costs 3."""
    ChatModel.objects.update(input_price=1000, output_price=0)
    configuration.changed()
    model.respond = lambda request: Say("Fine.", input_tokens=3000)


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


def refused(chat):
    chat.send("hi")
    return chat.until()["type"] == "error"


def test_a_looping_task_is_warned_then_stopped_and_others_carry_on(site, li, model, priced):
    Budget.objects.create(amount=10, each_person=True)
    model.script(
        *(Say(calls=[Call("calculator", {"expression": f"{n}"})], input_tokens=3000) for n in range(4))
    )
    chat = li.chat()
    chat.send("loop")
    assert "10 a day each for everyone is used up" in chat.until("error")["text"]
    assert len(model.requests) == 4
    assert [text for text in chat.texts("notice") if "%" in text] == [
        "90% of the budget of 10 a day each for everyone has been spent."
    ]
    assert not refused(site.user("wang").chat())


def test_a_groups_budget_is_shared_counts_earlier_spending_and_ends_with_its_period(site, li, priced):
    wang, outsider = site.user("wang", groups=["rd"]), site.user("zhao")
    li.person.groups.add(group("rd"))
    li.chat().ask("before there was a budget")
    budget = Budget.objects.create(amount=5, period="month", group=group("rd"))
    assert [refused(user.chat()) for user in (wang, li, outsider)] == [False, True, False]
    ModelCall.objects.update(at=timezone.now() - timedelta(days=32))
    budget.tallies.update(start=budget.start - timedelta(days=1))
    assert not refused(li.chat())


def test_a_stopped_answer_is_not_free(li, model, priced, hold):
    model.script(Say(LONG, hold=hold))
    chat = li.chat()
    chat.send("write")
    chat.until("delta")
    chat.stop()
    chat.until()
    assert ModelCall.objects.get().cost > 0


def test_a_budget_over_a_model_with_no_price_is_flagged(site, li):
    assert budgets.warning() == ""
    document = {"budgets": [{"person": "li", "period": "day", "amount": 10.5}]}
    assert apply(document)[0].endswith("created") and apply(document)[0].endswith("unchanged")
    assert export()["budgets"] == [{"period": "day", "amount": Decimal("10.5"), "person": "li"}]
    assert "lab/big" in budgets.warning()


def test_figures_are_counted_by_the_hour(li, priced):
    li.chat().ask("hi")
    eventually(HourlyCount.objects.filter(name="turns").exists)
    assert sum(HourlyCount.objects.filter(name="cost").values_list("value", flat=True)) == 3


def test_a_providers_limit_holds_calls_back_and_a_stop_frees_its_seat(site, li, model, hold):
    site.provider.max_calls = 2
    site.provider.save()
    model.respond = lambda request: Say(LONG, hold=hold)
    chats = [li.chat() for _ in range(4)]
    for chat in chats[:2]:
        chat.send("write")
        chat.until("delta")
    for chat in chats[2:]:
        chat.send("write")
    eventually(lambda: Turn.objects.filter(state="running").count() == 4)
    assert len(model.requests) == 2
    chats[0].stop()
    eventually(lambda: len(model.requests) == 3)
    hold.set()
    assert [chat.until()["text"] for chat in chats[1:]] == [LONG] * 3
    eventually(lambda: not ProviderSeat.objects.exists())


def test_jobs_leave_half_the_slots_to_chat_and_a_full_server_says_so(
    site, li, model, settings, hold, monkeypatch
):
    settings.TURN_SLOTS = 2
    monkeypatch.setattr(sweep, "SAY_QUEUED_AFTER", timedelta(0))
    model.respond = lambda request: Say(LONG, hold=hold)
    for _ in range(3):
        with locked(open_conversation(site.agent.pk, li.person.pk, None, kind="background").pk) as batch:
            lifecycle.start_turn(batch, [text_part("report")])
    first, second = li.chat(), li.chat()
    first.send("hi")
    first.until("delta")
    second.send("hi")
    assert "queued" in second.until("notice")["text"]
    hold.set()
    assert second.until()["text"] == LONG
    eventually(lambda: not Turn.objects.filter(active=True).exists())
