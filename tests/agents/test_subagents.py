import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents import subagents
from agents.conversations import locked
from agents.models import Conversation, Fallback, Turn
from agents.transcript import text_part
from agents.turns import lifecycle
from tests.support.emulator import Call, Fail, Say
from tests.support.factories import ChatModelFactory
from tests.support.waiting import eventually
from tools.base import Output, OutputFile, Risk, tool
from tools.hooks import hook


def is_child(request):
    return any("You are a subagent" in text for _role, text in request.messages)


def delegate(*tasks, **arguments):
    return Say(calls=[Call("subagent", {"task": task, **arguments}) for task in tasks])


def team(first, child):
    """The parent takes its first step, then repeats what it hears."""

    def respond(request):
        if is_child(request):
            return child(request) if callable(child) else child
        if "<report>" in request.last_user_text:
            return Say("News: " + request.last_user_text.split("<report>")[1].split()[0])
        return Say("|".join(request.tool_results)) if request.tool_results else first

    return respond


def calling(name, **arguments):
    return lambda request: (
        Say(request.tool_results[0]) if request.tool_results else Say(calls=[Call(name, arguments)])
    )


def children():
    return Turn.objects.filter(conversation__kind="subagent").order_by("pk")


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def world(site, extend):
    """Tools whose effects, and a chat whose deliveries, a test can see."""

    class World:
        deployed, delivered = [], []

        @hook
        def tools(self):
            return [deploy, chart, trusts]

        @hook
        def deliver(self, conversation, message):
            self.delivered.append(message.text or message.files[0]["name"])

    @tool(risk=Risk.MEDIUM)
    async def deploy(context):
        World.deployed.append(context.space_id)
        return "deployed"

    @tool(risk=Risk.LOW)
    async def chart(context):
        return Output("sent", [OutputFile("chart.csv", b"1,2", for_person=True)])

    @tool(risk=Risk.LOW, read_only=True)
    async def trusts(context, host: str):
        return str(context.was_shown(f"https://{host}/a"))

    extend(World())
    return World


def test_the_schema_is_small_enough_for_every_request():
    assert (
        len(json.dumps({"type": "function", "function": subagents.subagent.schema}, separators=",:")) <= 400
    )


def test_children_run_at_once_while_the_parent_holds_no_worker(li, model, hold):
    model.respond = team(
        delegate("alpha", "beta"), lambda r: Say(f"did {r.last_user_text.split()[-1]}", hold=hold)
    )
    chat = li.chat()
    chat.send("a private remark")
    eventually(lambda: sum(map(is_child, model.requests)) == 2)
    eventually(lambda: Turn.objects.filter(conversation=chat.id, state="waiting", process=None).exists())
    hold.set()
    assert sorted(chat.until("done")["text"].split("|")) == ["did alpha", "did beta"]
    assert not any(b"a private remark" in request.raw for request in filter(is_child, model.requests))
    assert [item["id"] for item in li.items("/api/conversations")] == [chat.id]


def test_a_childs_failure_is_the_parents_tool_error(li, model, world):
    model.respond = team(delegate("x"), Fail(401))
    answer = li.chat().ask("go")
    assert answer.startswith("The subagent did not finish")
    assert world.delivered == [answer]


def test_approvals_and_files_reach_the_chat_but_the_childs_words_do_not(li, model, world):
    steps = iter([Say(calls=[Call("deploy")]), Say(calls=[Call("chart")]), Say("inner words")])
    model.respond = lambda r: (
        next(steps) if is_child(r) else Say("outer words") if r.tool_results else delegate("x")
    )
    chat = li.chat()
    chat.send("go")
    chat.until("approval")
    assert world.deployed == []
    assert chat.ask("yes") == "outer words"
    assert world.deployed == [Conversation.objects.get(pk=chat.id).space_id]
    assert "`deploy`" in world.delivered[0]
    assert world.delivered[1:] == ["chart.csv", "outer words"]


def test_a_new_request_declines_what_an_awaited_child_asked(li, model, world):
    model.respond = team(delegate("x"), calling("deploy"))
    chat = li.chat()
    chat.send("go")
    chat.until("approval")
    assert chat.ask("never mind that").startswith("Declined")
    assert world.deployed == []


def test_plan_mode_holds_in_the_child(li, model, world):
    model.respond = team(delegate("x"), calling("deploy"))
    chat = li.chat()
    chat.ask("/plan")
    assert "plan mode" in chat.ask("go")


@pytest.mark.parametrize(
    ("options", "refusal"),
    [({"unattended": True}, "nobody can be asked"), ({"withheld_tools": ["dep*"]}, "cannot be used")],
)
def test_the_parents_restrictions_hold_even_when_background_is_asked_for(li, model, world, options, refusal):
    model.respond = team(delegate("x", background=True), calling("deploy"))
    chat = li.chat().connect()
    with locked(chat.id) as conversation:
        lifecycle.start_turn(conversation, [text_part("go")], options={**options, "job_run": 7})
    assert refusal in chat.until("done")["text"]
    assert "job_run" not in children().get().options


def test_the_child_uses_the_conversations_model(site, li, model):
    Fallback.objects.create(agent=site.agent, model=ChatModelFactory(provider=site.provider, name="small"))
    model.respond = team(delegate("x"), lambda request: Say(request.model))
    chat = li.chat()
    chat.ask("/model small")
    assert chat.ask("go") == "small"


@pytest.mark.parametrize(("host", "trusted"), [("given.example", "True"), ("composed.example", "False")])
def test_a_link_gains_no_trust_on_the_way_down(li, model, world, host, trusted):
    model.respond = team(delegate(f"Read https://{host}/a."), calling("trusts", host=host))
    assert li.chat().ask("See https://given.example/a") == trusted


def test_a_link_gains_no_trust_on_the_way_up(li, model, world):
    check = Say(calls=[Call("trusts", {"host": "composed.example"})])
    model.script(delegate("x"), Say("See https://composed.example/a"), check, Say("ok"))
    li.chat().ask("go")
    assert model.requests[-1].tool_results == ["False"]


def test_a_background_result_starts_a_turn_in_the_conversation(li, model, hold):
    model.respond = team(delegate("count", background=True), Say("forty-two it is", hold=hold))
    chat = li.chat()
    assert chat.ask("go").startswith("Started in the background")
    assert "count" in chat.ask("/subagents")
    hold.set()
    assert chat.until("done")["text"] == "News: forty-two"


def test_stop_ends_awaited_children_and_theirs_but_not_background_ones(li, model, hold):
    def child(request):
        return delegate("leaf") if request.last_user_text.endswith("branch") else Say("a b c", hold=hold)

    calls = [Call("subagent", {"task": "branch"}), Call("subagent", {"task": "aside", "background": True})]
    model.respond = team(Say(calls=calls), child)
    chat = li.chat()
    chat.send("go")
    eventually(lambda: len(model.requests) == 4)
    chat.stop()
    chat.until("done")
    eventually(lambda: [turn.conversation.title for turn in children().filter(active=True)] == ["aside"])
    assert chat.ask("/subagents stop") == "Subagents stopped: 1."
    eventually(lambda: not Turn.objects.filter(active=True).exists())
    assert Turn.objects.filter(conversation=chat.id).count() == 1


def test_depth_is_limited(li, model):
    model.respond = calling("subagent", task="pass it on")
    assert "nest at most 2" in li.chat().ask("go")
    assert children().count() == 2


def test_fan_out_is_limited(li, model, hold):
    model.respond = team(delegate(*"abcdefghijkl", background=True), Say("a b c", hold=hold))
    assert li.chat().ask("go").count("already working") == 2
    assert children().count() == 10


def test_background_results_cannot_start_an_endless_chain(li, model, monkeypatch):
    monkeypatch.setattr(subagents, "MAX_PER_REQUEST", 3)

    def respond(request):
        if is_child(request):
            return Say("done", wait=0.2)
        return (
            Say(request.tool_results[0])
            if request.messages[-1][0] == "tool"
            else delegate("x", background=True)
        )

    model.respond = respond
    chat = li.chat()
    chat.post("go")
    eventually(lambda: any("at most 3" in text for text in chat.texts("tool")))
    assert children().count() == 3


def test_steps_are_limited(li, model, monkeypatch):
    monkeypatch.setattr(subagents, "MAX_STEPS", 2)
    model.respond = team(delegate("x"), Say(calls=[Call("calculator", {"expression": "1"})]))
    assert "cap of 2 steps" in li.chat().ask("go")


def test_time_is_limited_for_a_running_child(li, model, hold, monkeypatch):
    monkeypatch.setattr(subagents, "MAX_SECONDS", 0.5)
    model.respond = team(delegate("x"), Say("a b c", hold=hold))
    assert "time limit" in li.chat().ask("go")


def test_time_is_limited_for_a_waiting_child(li, model, world):
    model.respond = team(delegate("x"), calling("deploy"))
    chat = li.chat()
    chat.send("go")
    chat.until("approval")
    child = eventually(children().filter(state="waiting").first)
    children().update(options=child.options | {"deadline": time.time()})
    assert "time limit" in chat.until("done")["text"]
    assert li.items("/api/approvals") == []


def test_a_crash_starts_no_second_child(installation, model, hold):
    model.respond = team(delegate("x"), Say("the child's answer", hold=hold))
    installation.configure(model)
    installation.start()
    chat = installation.user().chat()
    chat.post("go")
    eventually(lambda: len(model.requests) == 2)
    installation.kill()
    hold.set()
    installation.start()
    assert eventually(lambda: chat.texts("assistant")) == ["the child's answer"]
    assert sum(map(is_child, model.requests)) == 2  # the one that was cut off, and its repeat


def test_stopping_parents_as_their_children_end_never_deadlocks_on_postgresql(cluster, model):
    model.respond = team(delegate(*"abcdef"), Say("done", wait=0.05))
    cluster.configure(model)
    server = cluster.start()
    li = cluster.user()

    def run(number):
        chat = li.chat()
        chat.send("go")
        if number % 3:
            chat.until("tool_call")
            time.sleep(number * 0.03)
            chat.stop()
        ending = chat.until("done")
        eventually(lambda: chat.post("/subagents") and "No subagent is working." in chat.texts("notice"))
        return ending

    with ThreadPoolExecutor(6) as pool:
        endings = list(pool.map(run, range(18)))
    assert {ending["text"] for ending in endings[::3]} == {"|".join(["done"] * 6)}
    assert "deadlock" not in server.output.read_text()
