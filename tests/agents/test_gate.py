from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.models import Approval, AuditEvent, ToolRule, Turn
from agents.turns.runner import runner
from agents.turns.sweep import sweep
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.waiting import eventually
from tools.base import Assessment, Output, Risk, tool
from tools.hooks import hook


@pytest.fixture
def ran(site, model, extend):
    """Tools of each risk. The model calls the one that a message names, then repeats its result."""
    calls = []

    def make(name, **options):
        async def function(context, what: str = "x"):
            calls.append(name)
            return Output(f"{name} ran", diff=f"+{what}" if name == "edit" else "")

        function.__name__, function.__doc__ = name, f"Rare {name} gadget."
        return tool(**options)(function)

    async def as_edit(context, what):
        return Assessment(Risk.MEDIUM, edits_files=True, preview=f"+{what}")

    async def as_protected(context, what):
        return Assessment(Risk.MEDIUM, edits_files=True, always_ask=True)

    class Extension:
        @hook
        def tools(self):
            return [
                make("look", risk=Risk.LOW, read_only=True),
                make("change"),
                make("danger", risk=Risk.HIGH),
                make("edit", assess=as_edit),
                make("protected", assess=as_protected),
            ]

    def respond(request):
        if request.body["messages"][-1]["role"] == "tool":
            return Say(request.tool_results[-1])
        _before, use, name = request.last_user_text.partition("use ")
        return Say(calls=[Call(name.split()[0], {})]) if use else Say("Something else.")

    extend(Extension())
    model.respond = respond
    return calls


def outcome(chat, name):
    chat.send(f"use {name} now")
    event = chat.until("approval", "done")
    return "asks" if event["type"] == "approval" else "runs" if event["text"] == f"{name} ran" else "refused"


def decide(user, approve=True, **more):
    [approval] = user.items("/api/approvals")
    return user.http.post(f"/api/approvals/{approval['id']}", json={"approve": approve, **more})


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("plan", "runs refused refused refused refused"),
        ("default", "runs asks asks asks asks"),
        ("accept-edits", "runs runs asks asks asks"),
        ("yolo", "runs runs runs asks asks"),
    ],
)
def test_each_mode(li, ran, mode, expected):
    outcomes = []
    for name in ("look", "edit", "change", "danger", "protected"):
        chat = li.chat()
        chat.ask(f"/{mode}")
        outcomes.append(outcome(chat, name))
    assert outcomes == expected.split()
    assert len(ran) == outcomes.count("runs")


def test_an_admin_limits_the_modes_also_afterwards(site, li, ran):
    chat = li.chat()
    chat.ask("/yolo")
    site.change_agent(freest_mode="default")
    assert outcome(chat, "change") == "asks"
    chat.send("/accept-edits")
    assert "not permitted" in chat.until("error")["text"]


@pytest.mark.parametrize(
    ("rules", "name", "expected"),
    [
        ([("danger", "allow", "agent")], "danger", "runs"),
        ([("protected", "allow", "agent")], "protected", "asks"),
        ([("look", "ask", "agent")], "look", "asks"),
        ([("*", "deny", "agent"), ("look", "allow", "agent")], "look", "runs"),
        ([("change", "allow", "agent"), ("change", "deny", "group")], "change", "refused"),
        ([("change", "deny", "agent"), ("change", "allow", "group")], "change", "refused"),
        ([("change", "deny", "agent"), ("change", "allow", "agent group")], "change", "runs"),
    ],
)
def test_rules(site, ran, rules, name, expected):
    for pattern, decision, scope in rules:
        agent, members = (
            site.agent if "agent" in scope else None,
            group("engineers") if "group" in scope else None,
        )
        ToolRule.objects.create(tool=pattern, decision=decision, agent=agent, group=members)
    assert outcome(site.user("li", groups=["engineers"]).chat(), name) == expected


def test_no_mode_overrides_a_denial(site, li, ran):
    ToolRule.objects.create(tool="change", decision="deny", group=group("all"))
    li.person.groups.add(group("all"))
    chat = li.chat()
    chat.ask("/yolo")
    assert outcome(chat, "change") == "refused"
    assert AuditEvent.objects.filter(action="tool refused", subject="change").exists()


def test_a_hundred_waiting_turns_hold_no_slot_and_cost_the_sweep_nothing(site, li, ran):
    def sweep_queries():
        with CaptureQueriesContext(connection) as queries:
            assert not sweep(lambda turn_id: True, {}).queued
        return len(queries)

    site.change_agent(messages_per_minute=0)
    sweep_queries()  # stores the counts of earlier tests
    before = sweep_queries()
    for _ in range(100):
        li.chat().post("use change now").raise_for_status()
    eventually(lambda: Turn.objects.filter(state="waiting").count() == 100 and not runner._slots, 60)
    sweep_queries()
    assert sweep_queries() <= before
    assert outcome(site.user("wang").chat(), "look") == "runs"


def test_an_approval_is_decided_once_holds_no_worker_and_is_audited(li, ran):
    chat = li.chat()
    assert outcome(chat, "edit") == "asks"
    chat.settle("waiting")
    eventually(lambda: not runner._slots)
    [approval] = li.items("/api/approvals")
    assert approval["preview"] == "+x"
    assert decide(li).status_code == 200
    assert li.http.post(f"/api/approvals/{approval['id']}", json={"approve": False}).status_code == 409
    assert chat.until()["text"] == "edit ran"
    assert ran == ["edit"]
    assert [e.action for e in AuditEvent.objects.order_by("pk")] == [
        "approval asked",
        "approval approved",
        "tool call",
    ]
    assert "+x" in chat.ask("/diff")


@pytest.mark.parametrize(
    ("word", "calls"), [("yes", 1), ("同意。", 1), ("ＹＥＳ", 1), ("No", 0), ("拒绝", 0)]
)
def test_answering_in_words(li, ran, model, word, calls):
    chat = li.chat()
    outcome(chat, "change")
    chat.ask(word)
    assert len(ran) == calls
    assert word not in model.requests[-1].last_user_text.split()


def test_a_medium_risk_can_be_allowed_for_one_conversation_and_a_high_one_cannot(li, ran):
    chat = li.chat()
    for name, again in (("change", "runs"), ("danger", "asks")):
        outcome(chat, name)
        chat.ask("always")
        assert outcome(chat, name) == again
    assert outcome(li.chat(), "change") == "asks"


def test_a_new_request_declines_the_requesters_own_approval(li, ran):
    chat = li.chat()
    outcome(chat, "change")
    assert chat.ask("never mind") == "Something else."
    assert (ran, Approval.objects.get().state) == ([], "denied")


def test_an_approval_expires(li, ran):
    chat = li.chat()
    outcome(chat, "change")
    Approval.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert "expired" in chat.until()["text"]
    assert ran == []


def test_stop_withdraws_the_question(li, ran):
    chat = li.chat()
    outcome(chat, "change")
    chat.stop()
    assert chat.until()["stopped"]
    assert li.items("/api/approvals") == []


def test_rights_are_checked_again_when_an_approved_call_runs(site, li, ran):
    chat = li.chat()
    outcome(chat, "change")
    li.person.groups.add(group("interns"))
    ToolRule.objects.create(tool="change", decision="deny", group=group("interns"))
    decide(li)
    assert "Denied" in chat.until()["text"]
    assert ran == []


@pytest.fixture
def lead(site, ran):
    ToolRule.objects.create(tool="change", decision="ask", agent=site.agent, approvers=group("leads"))
    return site.user("chen", groups=["leads"])


def test_named_approvers_decide_and_see_only_the_approval(site, lead, ran):
    leads_chat = lead.chat()
    leads_chat.ask("hello")
    requester, stranger = site.user("li", groups=["leads"]), site.user("wang")
    chat = requester.chat()
    chat.ask("/yolo")
    assert outcome(chat, "change") == "asks"
    for user in (requester, stranger):
        assert user.items("/api/approvals") == []
        assert (
            user.http.post(f"/api/approvals/{Approval.objects.get().pk}", json={"approve": True}).status_code
            == 404
        )
    assert lead.items("/api/approvals")[0]["conversation"] is None
    assert "li asks to run `change`" in leads_chat.texts("notice")[0]
    chat.settle("waiting")
    chat.post("hurry up")
    assert "queued" in chat.texts("notice")[-1]
    assert leads_chat.ask("同意") == "Approved."
    chat.settle()
    assert ran == ["change"]
    assert Turn.objects.filter(conversation=chat.id).count() == 1


def test_an_approvers_yes_to_something_else_approves_nothing(li, lead, ran):
    leads_chat = lead.chat()
    leads_chat.ask("hello")
    outcome(li.chat(), "change")
    leads_chat.ask("shall we have lunch?")
    assert leads_chat.ask("yes") == "Something else."
    assert leads_chat.ask(f"yes {Approval.objects.get().pk}") == "Approved."


def test_find_tools_loads_a_rare_tool_for_one_conversation(li, ran, model):
    model.script(Say(calls=[Call("find_tools", {"query": "danger"})]))
    li.chat().ask("what can you do?")
    li.chat().ask("hello")
    assert ["danger" in request.tool_names for request in model.requests] == [False, True, False]


def test_review_shows_the_agent_its_changes(site, li, ran, model):
    site.allow("edit")
    chat = li.chat()
    outcome(chat, "edit")
    model.script(Say("Looks right."))
    assert chat.ask("/review") == "Looks right."
    assert "+x" in model.requests[-1].last_user_text


def test_a_huge_result_is_saved_to_the_workspace(li, model, extend):
    @tool(risk=Risk.LOW, read_only=True)
    async def flood(context):
        return "line\n" * 100_000

    class Extension:
        @hook
        def tools(self):
            return [flood]

    extend(Extension())
    model.script(Say(calls=[Call("flood", {})]))
    chat = li.chat()
    chat.ask("go")
    [result] = model.requests[1].tool_results
    [saved] = li.items(f"{chat.path}/files", path="outputs")
    assert len(result) < 10_000 and saved["path"] in result and saved["size"] == 500_000
