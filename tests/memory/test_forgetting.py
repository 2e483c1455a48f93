import threading

import pytest

from agents.conversations import set_state
from agents.models import Conversation
from memory import background, memories
from memory.models import Excerpt, Forgotten, Memory
from memory.traces import Eraser
from tests.memory.helpers import consolidate, findings, found, go_idle, sent, store, use
from tests.support.emulator import Say
from tests.support.waiting import eventually


def forget(user, pk):
    assert user.http.delete(f"/api/memories/{pk}").status_code == 204


@pytest.mark.parametrize("stored_as", ["Li 负责 arm-07", "Li looks after arm-07"])
def test_a_deleted_memory_leaves_all_that_the_model_sees(li, model, stored_as):
    first, second = li.chat(), li.chat()
    model.script(Say("Tea is in the kitchen."))
    first.ask("Where is the tea?")
    use(first, model, "memory_store", "记住，我负责 arm-07", "好的，你负责 arm-07。", content=stored_as)
    use(second, model, "memory_query", "我负责哪台？", "arm-07", query="arm")
    consolidate(first, model, findings("Li asked about tea. Li said that arm-07 is theirs."))
    Conversation.objects.filter(pk=second.id).update(summary="Li owns arm-07.\nThe lamp is blue.")
    set_state(second.id, "notes", "Aim: paint\nLearned: it is arm-07")
    assert "arm-07" in use(li.chat(), model, "conversation_search", query="负责")
    epoch = Conversation.objects.get(pk=first.id).epoch

    forget(li, Memory.objects.get().pk)

    for chat in (li.chat(), first, second):
        use(chat, model, "conversation_search", "我负责哪台？", query="负责 arm tea")
        assert "arm-07" not in sent(model)
        assert "Li asked about tea." in sent(model)
    assert "The lamp is blue." in sent(model) and "Aim: paint" in sent(model)
    assert Conversation.objects.get(pk=first.id).epoch > epoch
    assert "记住，我负责 arm-07" in first.texts("user")
    assert "arm" not in str(list(Forgotten.objects.values()))

    consolidate(second, model, findings(f"{stored_as}. They chatted.", {"text": stored_as}))
    assert "arm-07" not in sent(model)
    assert found(li) == []
    assert not Excerpt.objects.filter(text__contains="arm-07").exists()


def test_what_is_said_again_can_be_remembered_again(li, model):
    forget(li, store(li, "Li drinks oolong tea"))
    chat = li.chat()
    chat.ask("I do drink oolong tea")
    consolidate(chat, model, findings("Tea.", {"text": "Li drinks oolong tea", "from": [1]}))
    assert found(li) == ["Li drinks oolong tea"]


def test_a_consolidated_fact_takes_the_words_that_it_came_from_with_it(li, model):
    chat = li.chat()
    model.script(Say("好的"))
    chat.ask("我对花生过敏")
    consolidate(
        chat, model, findings("Li 说自己对花生过敏。", {"text": "Li is allergic to peanuts", "from": [1]})
    )
    forget(li, Memory.objects.get().pk)
    use(chat, model, "conversation_search", query="过敏 Li")
    assert "花生" not in sent(model)


def test_a_turn_that_is_running_forgets_too(li, model):
    pk, chat, hold = store(li, "My locker code is 918273"), li.chat(), threading.Event()
    model.script(Say("Your code is 918273 as you said", hold=hold), Say("ok"))
    chat.send("locker code?")
    chat.until("delta")
    forget(li, pk)
    hold.set()
    chat.until("done")
    chat.ask("and again?")
    assert "918273" not in sent(model)
    assert "forgetting" not in Conversation.objects.get(pk=chat.id).state


def test_the_model_can_forget_and_is_not_reminded(li, model):
    pk, chat = store(li, "My locker code is 918273"), li.chat()
    assert use(chat, model, "memory_delete", "Forget my locker code", id=pk) == "It is forgotten."
    assert "918273" in str(model.requests[-2].body)
    assert "918273" not in sent(model)


def test_a_deletion_during_consolidation_is_not_undone(li, model):
    chat, hold = li.chat(), threading.Event()
    use(chat, model, "memory_store", "I am moving to Berlin", content="Li is moving to Berlin")
    stale = findings("A relocation to Germany.", {"text": "A relocation to Germany is planned"})
    stale.hold = hold
    model.script(stale, findings("Nothing much."))
    go_idle(chat)
    eventually(lambda: len(model.requests) == 3)
    forget(li, Memory.objects.get().pk)
    hold.set()
    eventually(lambda: Conversation.objects.get(pk=chat.id).progress.consolidated)
    assert found(li) == []
    assert not Excerpt.objects.filter(text__regex="Germany|Berlin").exists()


def test_an_interrupted_erasure_of_a_shared_memory_is_finished(site, li, model):
    memories.save(Memory(agent=site.agent, text="The wifi password is tulip"))
    chat = li.chat()
    chat.ask("wifi?")
    assert "tulip" in sent(model)
    memories.delete(Memory.objects.all())
    background.wake(background.FORGETTING)
    eventually(Forgotten.objects.filter(traces__isnull=True).exists)
    chat.ask("wifi?")
    assert "tulip" not in sent(model)


@pytest.mark.parametrize(
    ("memory", "text", "left"),
    [
        ("Door code. 4711", "Hi. Door code. 4711", "Hi. [forgotten]"),
        ("Li lives in Shanghai", "I live in Shanghai! Li is here.", "[forgotten] Li is here."),
        ("Li lives in Shanghai", "The Shanghai office is shut.", "The Shanghai office is shut."),
        ("Li 负责 arm-07", "我负责 ARM07。今天下雨。", "[forgotten]今天下雨。"),
    ],
)
def test_only_the_sentences_that_restate_a_memory_are_erased(memory, text, left):
    eraser = Eraser([{"ids": [1], "wordings": [memory], "sources": [], "names": "li"}])
    assert eraser.erase(text, wary=False) == left
