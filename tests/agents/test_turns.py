import asyncio
import threading

import pytest
from django.db import OperationalError

from agents.models import Fallback, Message, ModelCall, Turn
from agents.turns import claim, lifecycle
from tests.support.emulator import Call, Fail, Say
from tests.support.factories import ChatModelFactory
from tests.support.waiting import eventually
from tools.base import Risk, tool
from tools.hooks import hook

LONG = " ".join(f"word{n}" for n in range(60))


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


def streamed(chat):
    text = ""
    for event in chat.events:
        text = "" if event["type"] == "reset" else text + event["text"] if event["type"] == "delta" else text
    return text


def test_an_answer_is_streamed_and_stored(li, model):
    model.script(Say(LONG, thinking="Let me see."))
    chat = li.chat()
    assert chat.ask("hi") == streamed(chat) == LONG
    assert "".join(e["text"] for e in chat.events if e["type"] == "reasoning") == "Let me see."
    assert [(m["role"], m["text"]) for m in chat.messages()] == [("user", "hi"), ("assistant", LONG)]
    assert ModelCall.objects.get().output_tokens > 0


def test_a_tool_result_goes_back_to_the_model(li, model):
    model.script(Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("It is 42."))
    chat = li.chat()
    assert chat.ask("6*7?") == "It is 42."
    assert model.requests[1].tool_results == ["42"]
    assert [e["type"] for e in chat.events if e["type"].startswith("tool")] == ["tool_call", "tool_result"]


def test_read_only_calls_run_side_by_side(li, model, extend):
    barrier = asyncio.Barrier(3)

    @tool(risk=Risk.LOW, read_only=True, timeout=10)
    async def meet(context):
        await barrier.wait()
        return "met"

    class Extension:
        @hook
        def tools(self):
            return [meet]

    extend(Extension())
    model.script(Say(calls=[Call("meet", {})] * 3), Say("done"))
    li.chat().ask("go")
    assert model.requests[1].tool_results == ["met"] * 3


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (Call("nothing", {}), "does not exist"),
        (Call("calculator", {"sum": "1"}), "expression: Field required"),
    ],
)
def test_a_bad_call_is_a_result_that_the_model_can_act_on(li, model, call, said):
    model.script(Say(calls=[call]), Say("Sorry."))
    assert li.chat().ask("go") == "Sorry."
    assert said in model.requests[1].tool_results[0]


def test_a_message_joins_the_running_turn_at_its_next_step(li, model, hold):
    model.script(Say(LONG, calls=[Call("calculator", {"expression": "1+1"})], hold=hold), Say("Motor 3."))
    chat = li.chat()
    chat.send("plot")
    chat.until("delta")
    assert chat.post("only motor 3").json()["queued"]
    hold.set()
    assert chat.until()["text"] == "Motor 3."
    assert "only motor 3" in model.requests[1].last_user_text
    assert [m["role"] for m in chat.messages()] == ["user", "assistant", "tool", "user", "assistant"]
    assert Turn.objects.count() == 1


def test_a_message_that_comes_too_late_gets_the_next_turn(li, model, hold):
    model.script(Say(LONG, hold=hold), Say("Second."))
    chat = li.chat()
    chat.send("one")
    chat.until("delta")
    chat.post("two")
    hold.set()
    assert [chat.until()["text"], chat.until()["text"]] == [LONG, "Second."]
    assert chat.texts() == ["one", LONG, "two", "Second."]


@pytest.mark.parametrize(
    "how", [lambda chat: chat.stop(), lambda chat: chat.send("停止"), lambda chat: chat.post("/stop")]
)
def test_stop_keeps_what_was_written(li, model, hold, how):
    model.script(Say(LONG, hold=hold))
    chat = li.chat()
    chat.send("write")
    chat.until("delta")
    how(chat)
    chat.settle()
    [partial] = chat.texts("assistant")
    assert LONG.startswith(partial) and partial != LONG
    assert Turn.objects.get().state == "cancelled"


def test_the_conversation_goes_on_after_a_stop_in_a_tool(li, model):
    model.script(Say(calls=[Call("delay", {"seconds": 200})]), Say("Still here."))
    chat = li.chat()
    chat.send("wait")
    chat.until("tool_call")
    chat.stop()
    assert chat.until()["stopped"]
    assert chat.ask("hello") == "Still here."


def test_a_late_listener_gets_the_whole_answer(li, model, hold):
    model.script(Say(LONG, hold=hold))
    first = li.chat()
    first.send("write")
    first.until("delta")
    late = type(first)(li, first.id)
    late.until("reset")
    hold.set()
    late.until()
    assert streamed(late) == LONG


def test_the_step_cap_ends_a_turn_that_can_then_continue(site, li, model):
    site.change_agent(max_steps=2)
    model.script(
        *(Say(calls=[Call("calculator", {"expression": f"{n}+1"})]) for n in range(2)), Say("Finished.")
    )
    chat = li.chat()
    chat.send("count")
    assert "cap of 2 steps" in chat.until()["text"]
    assert chat.ask("continue") == "Finished."


def test_a_call_that_keeps_failing_pauses_the_turn(li, model):
    failing = Say(calls=[Call("calculator", {"expression": "1/0"})])
    model.script(failing, failing, failing, Say("I give up."))
    chat = li.chat()
    chat.send("divide")
    assert "kept failing" in chat.until()["text"]
    assert chat.ask("continue") == "I give up."


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (Fail(401, {"error": {"message": "Incorrect API key"}}), "refused the API key"),
        (Fail(402, {"error": {"message": "Insufficient Balance"}}), "balance"),
        (Fail(400, {"error": {"message": "Content Exists Risk"}}), "content filter"),
    ],
)
def test_a_failure_names_its_cause_and_can_be_retried(li, model, failure, cause):
    model.script(failure, Say("Better now."))
    chat = li.chat()
    chat.send("my question")
    assert cause in chat.until("error")["text"]
    assert li.http.post(f"{chat.path}/retry").status_code == 202
    assert chat.until("done")["text"] == "Better now."
    assert "my question" in model.requests[-1].last_user_text
    assert chat.texts("user") == ["my question"]


def test_refused_text_does_not_poison_later_turns(li, model):
    risk = Fail(400, {"error": {"message": "Content Exists Risk"}})
    model.respond = lambda request: risk if b"forbidden" in request.raw else Say("Fine.")
    chat = li.chat()
    chat.ask("first")
    chat.send("forbidden")
    chat.until("error")
    assert chat.ask("third") == "Fine."
    assert b"first" in model.requests[-1].raw


def test_an_answer_that_the_filter_refuses_later_does_not_end_the_conversation(li, model):
    risk = Fail(400, {"error": {"message": "Content Exists Risk"}})
    model.script(Say("forbidden"))
    model.respond = lambda request: risk if b"forbidden" in request.raw else Say("Fine.")
    chat = li.chat()
    chat.ask("first")
    endings = []
    while "done" not in endings:
        assert len(endings) < 3
        chat.send("harmless")
        endings.append(chat.until()["type"])


def test_an_overflow_makes_room(li, model):
    chat = li.chat()
    for n in range(4):
        chat.ask(f"question {n}")
    model.script(Fail(400, {"error": {"code": "context_length_exceeded", "message": "too long"}}))
    assert "question 4" in chat.ask("question 4")
    assert len(chat.texts("user")) == 5


def test_the_fallback_answers(site, li, model):
    Fallback.objects.create(agent=site.agent, model=ChatModelFactory(provider=site.provider, name="small"))
    model.respond = lambda request: Say("From small.") if request.model == "small" else Fail(402)
    assert li.chat().ask("hi") == "From small."


def test_retry_replaces_the_answer_for_the_model_and_keeps_it_stored(li, model):
    model.script(Say("First try."), Say("Second try."))
    chat = li.chat()
    chat.ask("hi")
    li.http.post(f"{chat.path}/retry")
    assert chat.until()["text"] == "Second try."
    assert b"First try." not in model.requests[1].raw
    assert [m["excluded"] for m in chat.messages("assistant")] == [True, False]


def test_sampling_is_sent_only_when_set_and_holds_from_the_next_turn(site, li, model):
    chat = li.chat()
    chat.ask("one")
    site.change_agent(temperature=0.5, max_output_tokens=99, reasoning_effort="low")
    chat.ask("two")
    before, after = (request.body for request in model.requests)
    assert not {"temperature", "max_tokens", "max_completion_tokens", "reasoning_effort"} & set(before)
    assert (after["temperature"], after["max_tokens"], after["reasoning_effort"]) == (0.5, 99, "low")


def test_the_sweep_finds_a_turn_whose_wake_up_was_lost(li, monkeypatch):
    monkeypatch.setattr(lifecycle, "_wake_worker", lambda turn: None)
    assert "hi" in li.chat().ask("hi")


def test_with_every_slot_taken_the_next_person_goes_first(site, li, model, settings, hold):
    settings.TURN_SLOTS = 1
    model.script(Say(LONG, hold=hold))
    chats = [li.chat() for _ in range(4)]
    for n, chat in enumerate(chats):
        chat.post(f"from li {n}")
    site.user("wang").chat().post("from wang")
    hold.set()
    eventually(lambda: Turn.objects.filter(state="done").count() == 5)
    assert any("from wang" in request.last_user_text for request in model.requests[:3])


def test_a_worker_that_lost_its_claim_stores_nothing(li, model, hold):
    model.script(Say(LONG, hold=hold), Say("From the second claim."))
    chat = li.chat()
    chat.send("write")
    chat.until("delta")
    turn = Turn.objects.get()
    lifecycle.recover(turn.conversation_id, turn.pk, turn.claims)
    hold.set()
    chat.settle()
    assert chat.texts("assistant") == ["From the second claim."]
    with pytest.raises(claim.ClaimLost), claim.Claim(turn.conversation_id, turn.pk, turn.claims).held():
        pass


def test_a_turn_that_keeps_crashing_fails(li, model, hold):
    model.respond = lambda request: Say(LONG, hold=hold)
    chat = li.chat()
    chat.post("write")
    for claims in range(1, lifecycle.MAX_CRASHES + 1):
        turn = eventually(Turn.objects.filter(state="running", claims=claims).first)
        lifecycle.recover(turn.conversation_id, turn.pk, claims)
    assert "interrupted again and again" in chat.texts("notice")[0]


def test_a_title_is_generated_when_asked_for(li, model):
    model.script(Say("Hello."), Say("“Motor temperatures”"))
    chat = li.chat(generate_title=True)
    chat.ask("plot the motor temperature")
    assert chat.until("title")["text"] == li.items("/api/conversations")[0]["title"] == "Motor temperatures"


def test_deleting_a_conversation_stops_it_and_keeps_the_spending(li, model, hold):
    model.script(Say("Hello."), Say(LONG, hold=hold))
    chat = li.chat()
    chat.ask("hi")
    chat.send("write")
    chat.until("delta")
    assert li.http.delete(chat.path).status_code == 204
    assert (Message.objects.count(), Turn.objects.count(), ModelCall.objects.count()) == (0, 0, 1)


def test_a_read_that_meets_a_database_outage_is_run_again(li, model, extend):
    outages = [OperationalError("the server closed the connection")]

    @tool(risk=Risk.LOW, read_only=True)
    async def look(context):
        if outages:
            raise outages.pop()
        return "found"

    class Extension:
        @hook
        def tools(self):
            return [look]

    extend(Extension())
    model.script(Say(calls=[Call("look", {})]))
    li.chat().ask("go")
    assert model.requests[1].tool_results == ["found"]
