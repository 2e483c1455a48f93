from django.utils import timezone

from agents.models import Budget, ModelCall
from memory import background
from memory.consolidation import MAX_ATTEMPTS
from memory.models import Excerpt, Memory, MemorySettings, Progress
from tests.memory.helpers import consolidate, findings, found, go_idle, sent, store, use
from tests.support.client import Chat
from tests.support.emulator import Fail, Say
from tests.support.waiting import eventually


def test_an_idle_conversation_adds_and_corrects_facts_once(li, model):
    city, pinned = store(li, "Li works in Shanghai"), store(li, "Li speaks Chinese", pinned=True)
    store(li, "Li likes tea")
    chat, active = li.chat(), li.chat()
    active.ask("still talking")
    chat.ask("I work in Beijing now, on grippers")
    reply = findings(
        "Li moved to Beijing.",
        {"text": "Li works in Beijing", "from": [1], "corrects": city},
        {"text": "Li builds grippers", "from": [1]},
        {"text": "li likes tea."},
        {"text": "Li speaks French", "corrects": pinned},
    )
    consolidate(chat, model, Say(f"Here it is:\n```json\n{reply.text}\n```"))
    assert "Li works in Shanghai" in sent(model)
    assert Memory.objects.get(pk=city).text == "Li works in Beijing"
    assert Memory.objects.get(pk=pinned).text == "Li speaks Chinese"
    assert len(found(li)) == 5
    assert "summary] Li moved to Beijing." in use(li.chat(), model, "conversation_search", query="moved")
    chat.ask("/help")
    consolidate(chat, model)
    assert ModelCall.objects.filter(purpose="consolidation", person=li.person).count() == 1


def test_compaction_consolidates(li, model):
    chat = li.chat()
    for n in range(4):
        chat.ask(f"I use ROS 2, part {n}. " + "More words. " * 200)
    model.script(Say("They use ROS 2."), findings("ROS.", {"text": "Li uses ROS 2"}))
    chat.ask("/compact")
    eventually(lambda: found(li) == ["Li uses ROS 2"])


def test_a_long_conversation_is_read_in_stretches_that_fit(site, li, model):
    chat = li.chat()
    for n in range(6):
        chat.ask(f"topic{n} " + "word " * 280)
    site.agent.model.context_window = 4000
    site.agent.model.save()
    model.requests.clear()
    model.respond = lambda request: findings()
    consolidate(chat, model)
    assert 1 < len(model.requests) < 7
    assert max(len(request.raw) for request in model.requests) < 8000
    assert all(any(f"topic{n}" in request.last_user_text for request in model.requests) for n in range(6))


def test_a_failure_is_retried_later(li, model):
    chat = li.chat()
    chat.ask("I use vim")
    for attempt, failure in enumerate([Fail(401), Say("Sorry, no.")], 1):
        model.script(failure)
        Progress.objects.update(due_at=timezone.now())
        go_idle(chat)
        eventually(Progress.objects.filter(attempts=attempt, process=None, due_at__gt=timezone.now()).exists)
    model.script(findings("Editors.", {"text": "Li uses vim"}))
    Progress.objects.update(due_at=timezone.now())
    background.wake(background.CONSOLIDATING)
    eventually(lambda: found(li) == ["Li uses vim"])


def test_switched_off_it_indexes_but_spends_nothing(site, li, model):
    MemorySettings.objects.create(agent=site.agent, consolidate=False)
    chat = li.chat()
    chat.ask("I use vim")
    consolidate(chat, model)
    assert len(model.requests) == 1
    assert Excerpt.objects.filter(text="I use vim").exists()


def test_a_fork_is_consolidated_only_from_where_it_began(li, model):
    chat = li.chat()
    chat.ask("I look after arm-07")
    consolidate(chat, model, findings())
    chat.send("/fork")
    fork = Chat(li, chat.until("done")["conversation"])
    fork.ask("I use vim")
    consolidate(fork, model, findings())
    assert "I use vim" in sent(model) and "I look after arm-07" not in sent(model)
    assert Excerpt.objects.filter(text="I look after arm-07").count() == 1


def test_a_used_up_budget_delays_consolidation_and_loses_nothing(li, model):
    chat = li.chat()
    chat.ask("I use vim")
    budget = Budget.objects.create(amount=0)
    for _ in range(MAX_ATTEMPTS + 1):
        Progress.objects.update(due_at=timezone.now())
        go_idle(chat)
        eventually(Progress.objects.filter(process=None, due_at__gt=timezone.now()).exists)
    budget.delete()
    Progress.objects.update(due_at=timezone.now())
    consolidate(chat, model, findings("Editors.", {"text": "Li uses vim"}))
    assert found(li) == ["Li uses vim"]
