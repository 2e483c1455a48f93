import threading

import pytest

from agents.models import Conversation, Turn
from tests.support.emulator import Call, Fail, Say
from tests.support.waiting import eventually
from tests.support.window import Window

NOTES = {"aim": "Check 9 motors", "finished": ["motor 1", "电机 2"], "left": "motors 3 to 9"}


def finish(outcome="met", evidence="pytest: 12 passed"):
    return Say(calls=[Call("finish_goal", {"outcome": outcome, "evidence": evidence})])


def ending(chat):
    eventually(lambda: Turn.objects.exists() and "goal" not in Conversation.objects.get().state)
    assert chat.state() == "idle"
    return "\n".join(chat.texts("notice"))


@pytest.mark.parametrize("outcome", ["met", "stuck"])
def test_a_goal_runs_turn_after_turn_until_the_agent_ends_it(li, model, outcome):
    model.script(Say("One."), Say("Two."), finish(outcome, " "), finish(outcome), Say("Three."))
    chat = li.chat()
    chat.post("/goal 所有测试通过")
    assert f"The goal is {outcome}: pytest: 12 passed" in ending(chat)
    assert chat.texts("assistant") == ["One.", "Two.", "Three."]
    assert all("所有测试通过" in r.last_user_text and "finish_goal" in r.tool_names for r in model.requests)
    chat.ask("hi")
    assert "finish_goal" not in model.requests[-1].tool_names


def test_the_cap_on_turns(li, model):
    chat = li.chat()
    chat.post("/goal turns=3 be perfect")
    assert "cap of 3 turns" in ending(chat)
    assert len(model.requests) == 3


@pytest.mark.parametrize("cap", ["tokens=2,500", "cost=0.0025"])
def test_the_cap_on_spending_holds_inside_a_turn(site, li, model, cap):
    site.agent.model.input_price = site.agent.model.output_price = 1
    site.agent.model.save()
    model.respond = lambda request: Say(calls=[Call("calculator", {"expression": "1"})], input_tokens=1000)
    chat = li.chat()
    chat.post(f"/goal {cap} be perfect")
    assert "has reached its" in ending(chat)
    assert len(model.requests) == 3


def test_a_failure_ends_it(li, model):
    model.script(Say("One."), Fail(402))
    chat = li.chat()
    chat.post("/goal be perfect")
    assert "The goal is ended." in ending(chat)
    assert len(model.requests) == 2


@pytest.mark.parametrize("words", ["/stop", "/goal off", "停止"])
def test_the_person_ends_it(li, model, words):
    model.script(Say("One."), Say("Two and more.", hold=threading.Event()))
    chat = li.chat()
    chat.post("/goal be perfect")
    eventually(lambda: len(model.requests) == 2)
    chat.post("/goal")
    assert "Turn 2 of at most 20" in chat.texts("notice")[-1]
    chat.post(words)
    chat.settle()
    assert "The goal is ended." in ending(chat)
    assert Turn.objects.count() == 2


@pytest.mark.parametrize("words", ["turns=0 x", "turns=999 x", "tokens=lots x", "turns=2", "cost=1 x"])
def test_a_bad_goal_starts_nothing(li, words):
    chat = li.chat()
    chat.send(f"/goal {words}")
    assert "failed" not in chat.until("error")["text"]
    assert not Turn.objects.exists()


def test_a_message_during_a_goal_is_answered_and_the_goal_goes_on(li, model):
    model.script(Say("One and more.", hold=(hold := threading.Event())), Say("Blue."), finish(), Say("Done."))
    chat = li.chat()
    chat.post("/goal paint it")
    eventually(lambda: model.requests)
    chat.post("Which colour?")
    hold.set()
    assert "The goal is met" in ending(chat)
    assert (
        "Which colour?" in model.requests[1].last_user_text and "paint it" in model.requests[2].last_user_text
    )


def test_a_goal_survives_a_kill(installation, model):
    installation.configure(model)
    model.script(Say("One."), Say("Cut short.", hold=threading.Event()), Say("Two."), finish(), Say("Three."))
    installation.start()
    chat = installation.user().chat()
    chat.post("/goal be perfect")
    eventually(lambda: len(model.requests) == 2)
    installation.kill()
    installation.start()
    eventually(lambda: "The goal is met: pytest: 12 passed" in chat.texts("notice"))
    assert chat.texts("assistant") == ["One.", "Two.", "Three."]


def test_notes_outlive_compaction_and_interruption(site, li, model):
    window, chat = Window(site), li.chat()
    model.script(Say(calls=[Call("update_notes", NOTES)]), Say("Motor three is", hold=threading.Event()))
    chat.send("Check the motors.")
    chat.until("delta")
    chat.stop()
    chat.until("done")
    chat.ask("continue")
    assert "Your working notes" not in str(window.steps[-1].messages)  # the call is still in sight
    for _ in range(30):
        chat.ask("继续 " + "word " * 200)
        assert window.steps[-1].raw.decode().count("电机 2") == 1
    assert window.summaries and "Finished: motor 1; 电机 2" in str(window.steps[-1].messages)
    chat.ask("/clear")
    chat.ask("hi")
    assert b"motor 1" not in window.steps[-1].raw
