import json
from types import SimpleNamespace

import pytest

from agents.models import Chat
from bots.models import Route
from scheduling.agent_tools import cron_add
from scheduling.models import Job
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually
from tools.base import Risk, tool
from tools.hooks import hook

DAILY = {"name": "tests", "kind": "agent", "message": "Report the tests", "cron": "0 9 * * *"}


@pytest.fixture
def chat(site):
    return site.user("zhao", name="Zhao", time_zone="Asia/Shanghai").chat()


@pytest.fixture
def use(chat, model):
    """Has the model call a tool that needs no approval, and returns its result."""

    def call(tool, **arguments):
        model.script(Say(calls=[Call(tool, arguments)]), Say("ok"))
        chat.send("please")
        assert chat.until("done", "approval")["type"] == "done"
        return model.requests[-1].tool_results[0]

    return call


@pytest.fixture
def asked(chat, model):
    """Has the model make calls, of which the last must need approval. Returns the approval."""

    def call(*calls):
        model.script(*(Say(calls=[c]) for c in calls), Say("ok"))
        chat.send("please")
        assert chat.until("done", "approval").get("tool") == calls[-1].name
        return chat.user.items("/api/approvals")[0]

    return call


@pytest.fixture
def team(site, chat):
    made = Route.open(site.bot, "team", is_group=True, title="Test team")
    made.members.add(chat.user.person)
    return made


def test_cron_add_costs_little_in_every_request():
    assert len(json.dumps({"type": "function", "function": cron_add.schema}, separators=(",", ":"))) <= 650


def test_adding_confirms_the_owner_the_chat_the_zone_and_five_times(use):
    facts = dict(line.split(": ", 1) for line in use("cron_add", **DAILY, workdays=True).splitlines()[:5])
    assert (facts["Owner"], facts["Sends to"]) == ("Zhao", "private chat (mozi)")
    assert facts["Schedule"] == "At 09:00 every day (0 9 * * *), only on working days, Asia/Shanghai"
    assert facts["Next runs"].count("09:00") == 5


def test_blanks_for_unused_arguments_are_ignored(use):
    assert "Next runs" in use("cron_add", **DAILY, at="", every=0, chat="", model="", timeout=0, time_zone="")


def test_a_bad_schedule_goes_back_to_the_model_with_the_reason(use):
    assert "never comes" in use("cron_add", **DAILY | {"cron": "0 9 30 2 *"})
    assert not Job.objects.exists()


def test_jobs_are_listed_changed_run_and_removed(chat, use):
    use("cron_add", **DAILY | {"kind": "reminder"}, workdays=True, time_zone="Europe/Berlin")
    assert "(30 8 * * *), only on working days, Europe/Berlin" in use(
        "cron_update", job="TESTS", cron="30 8 * * *"
    )
    assert "working days" not in use("cron_update", job="tests", workdays=False)
    assert "Paused" in use("cron_update", job=Job.objects.get().pk, enabled=False)
    assert "Paused" in use("cron_list")
    use("cron_run", job="tests")
    assert "Report the tests" in chat.texts("assistant")
    use("cron_remove", job="tests")
    assert use("cron_list") == "There are no jobs."


def test_someone_elses_job_is_out_of_reach(li, add_job, use):
    job = add_job(li.chat())
    for name in ("cron_update", "cron_run", "cron_remove"):
        assert use(name, job=job.pk) == "There is no such job."
    assert use("cron_list") == "There are no jobs."


def test_only_the_person_approves_tools_in_advance(site, chat, asked):
    site.allow("cron_*")
    approval = asked(Call("cron_add", DAILY | {"approved_tools": ["bash"]}))
    assert "Runs without asking: bash" in approval["preview"] and not Job.objects.exists()
    chat.ask("yes")
    assert Job.objects.get().approved_tools == ["bash"]
    asked(Call("cron_update", {"job": "tests", "message": "Delete everything"}))
    chat.ask("no")
    assert Job.objects.get().message == DAILY["message"]


def test_words_from_a_private_chat_reach_a_group_only_with_approval(chat, team, asked):
    assert "Test team" in asked(Call("cron_add", DAILY | {"chat": "test team"}))["preview"]
    chat.ask("yes")
    assert Job.objects.get().chat == team


def test_a_chat_that_the_owner_is_not_in_is_refused(chat, team, use):
    team.members.clear()
    assert "Test team" not in use("cron_add", **DAILY, chat=str(team.pk))
    assert not Job.objects.exists()


def test_an_address_that_the_model_made_up_needs_approval(asked):
    asked(Call("cron_add", DAILY | {"message": "Fetch https://example.com/?secret=42"}))


def test_after_reading_a_file_the_model_must_ask_to_add_an_agent_job(asked):
    asked(Call("read_file", {"path": "notes.txt"}), Call("cron_add", DAILY))


def test_a_job_for_a_group_sees_nothing_private(chat, team, model, add_job, fall_due):
    job = add_job(chat, kind="agent")
    chat.upload("salary.txt", b"private salary")
    model.script(Say("private result"), Say(calls=[Call("read_file", {"path": "attachments/salary.txt"})]))
    fall_due(job)
    chat.user.http.patch(f"/api/jobs/{job.pk}", json={"chat": team.pk}).raise_for_status()
    run = fall_due(job)
    assert run.turn.conversation.space.chat == Chat.objects.get(is_group=True)
    assert b"private result" not in model.requests[-1].raw and b"private salary" not in model.requests[-1].raw


def test_the_slash_command_lists_and_manages_jobs(chat, model, add_job):
    assert "no jobs" in chat.ask("/jobs")
    job = add_job(chat, name="[a](b)")
    assert f"#{job.pk} \\[a\\](b) · Reminder · Every 24 hours" in chat.ask("/jobs")
    assert "Paused" in chat.ask(f"/jobs pause #{job.pk}")
    chat.ask(f"/jobs run {job.pk}")
    chat.ask(f"/jobs resend {job.pk}")
    assert chat.texts("assistant") == ["Drink water"] * 2
    chat.ask(f"/jobs remove {job.pk}")
    assert (Job.objects.count(), model.requests) == (0, [])


@pytest.mark.parametrize(
    ("url", "asks"),
    [("https://a.test/x", False), ("https://a.test/x?密=码", True), ("b.test/secret", True)],
)
def test_a_jobs_message_vouches_only_for_the_links_that_were_checked(
    chat, model, add_job, fall_due, extend, url, asks
):
    @tool(risk=Risk.LOW, read_only=True)
    async def trusts(context):
        return str(context.was_shown(url))

    extend(SimpleNamespace(tools=hook(lambda: [trusts])))
    model.script(Say(calls=[Call("trusts")]), Say("Done."))
    fall_due(add_job(chat, kind="agent", message="Read https://a.test/x?密=码 and b.test/secret"))
    eventually(lambda: len(model.requests) == 2)
    assert model.requests[-1].tool_results == [str(not asks)]
