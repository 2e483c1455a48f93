import threading
from datetime import date, timedelta

import pytest
from django.utils import timezone

from agents.models import Budget, ChatModel, Conversation, Fallback, ModelCall, Turn
from agents.models.conversation import workspace_folder
from scheduling import clock, status, tasks
from scheduling.models import CalendarDay, Job, Policy, Run
from tests.support.emulator import Call, Fail, Say
from tests.support.factories import ChatModelFactory, group
from tests.support.waiting import eventually

WRITE = Call("write_file", {"path": "a.txt", "content": "x"})


@pytest.fixture
def chat(li):
    return li.chat()


@pytest.fixture
def report(chat, add_job):
    return add_job(chat, name="tests", kind="agent", message="Report the test results")


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


def test_a_reminder_arrives_as_written_and_unread_with_no_model_call(chat, model, add_job, fall_due):
    job = add_job(chat, schedule={"at": "2999-01-01 09:00"})
    assert fall_due(job).delivery == "delivered"
    clock.start_due()
    assert chat.texts() == ["Drink water"]
    assert chat.user.http.get(chat.path).json()["unread"]
    assert (model.requests, job.wake_at) == ([], None)


def test_a_job_that_is_due_soon_does_not_wait_for_beat(chat, add_job):
    add_job(chat, schedule={"every": 1})
    eventually(lambda: len(chat.texts()) >= 2)
    Job.objects.update(enabled=False)
    first, second, *_later = Run.objects.order_by("due_at").values_list("due_at", flat=True)
    assert (second - first) % timedelta(seconds=1) == timedelta()


def test_a_report_sees_the_previous_one_and_a_reply_sees_the_report(chat, model, report, fall_due):
    model.script(Say("3 failed"), Say("1 failed"))
    fall_due(report), fall_due(report)
    assert chat.texts() == ["3 failed", "1 failed"]
    assert "3 failed" in model.requests[1].last_user_text
    assert {call.purpose for call in ModelCall.objects.filter(person=chat.user.person)} == {"job"}
    chat.ask("Which one?")
    assert ("assistant", "1 failed") in model.requests[2].messages


@pytest.mark.parametrize(
    "answer",
    [
        "NO_REPLY",
        "**NO_REPLY**",
        "Disks at 40%\nNO_REPLY.",
        "Disks at 40%. NO_REPLY",
        "磁盘正常。`NO_REPLY`",
        "NO_REPLY\n\nDisks at 40%",
    ],
)
def test_a_job_may_stay_silent(chat, model, report, fall_due, answer):
    model.script(Say(answer))
    assert fall_due(report).state == "silent"
    assert chat.texts() == []


def test_files_go_with_the_report(chat, model, report, fall_due):
    folder = workspace_folder(Conversation.objects.get().space_id)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "night.csv").write_text("a,b")
    model.script(Say(calls=[Call("send_file", {"path": "night.csv"})]), Say("Attached."))
    fall_due(report)
    (message,) = chat.messages()
    assert message["text"] == "Attached."
    assert chat.user.http.get(f"/api/attachments/{message['parts'][0]['id']}").text == "a,b"


def test_a_job_uses_its_own_model(site, chat, model, add_job, fall_due):
    Fallback.objects.create(agent=site.agent, model=ChatModelFactory(provider=site.provider, name="small"))
    fall_due(add_job(chat, kind="agent", model="small"))
    assert model.requests[0].model == "small"


def test_a_job_is_stopped_at_its_time_limit(chat, model, add_job, fall_due, hold):
    model.script(Say("a long answer", hold=hold))
    assert "time limit" in fall_due(add_job(chat, kind="agent", timeout=1)).error
    assert "time limit" in chat.texts("notice")[0]


def test_after_downtime_a_job_runs_once_and_says_that_it_is_late(chat, add_job, fall_due):
    job = add_job(chat, schedule={"every": 600})
    due = fall_due(job, hours=3, minutes=5).due_at
    (text,) = chat.texts()
    assert text.startswith("Drink water\n\n(Late: this was due at")
    assert job.wake_at == due + timedelta(hours=3, minutes=10)


def test_past_its_grace_a_run_is_missed_and_the_owner_is_told(chat, add_job, fall_due):
    assert fall_due(add_job(chat), hours=13).state == "missed"
    assert chat.texts("assistant") == []
    assert "missed its run" in chat.texts("notice")[0]


def test_after_days_of_downtime_the_run_within_its_grace_is_still_made(chat, add_job, fall_due):
    job = add_job(chat)
    fall_due(job, days=3, minutes=5)
    assert [run.state for run in job.runs.order_by("due_at")] == ["missed", "generated"]


def test_one_due_time_has_one_run_even_if_the_clock_is_set_back(chat, add_job, fall_due):
    job = add_job(chat)
    Job.objects.update(wake_at=fall_due(job).due_at)
    clock.start_due()
    assert chat.texts() == ["Drink water"]
    assert Job.objects.get(enabled=True).wake_at > timezone.now()


@pytest.mark.parametrize("working", [True, False])
def test_the_calendar_is_read_when_the_job_falls_due(chat, add_job, fall_due, working):
    job = add_job(chat, schedule={"every": 86400, "days": "workdays", "time_zone": "UTC"})
    for days in (0, 1):
        CalendarDay.objects.create(date=timezone.now().date() + timedelta(days=days), working=working)
    fall_due(job)
    assert len(chat.texts()) == job.runs.count() == working


def test_a_job_does_not_overlap_itself(chat, model, report, fall_due, hold):
    model.script(Say("the first one", hold=hold))
    fall_due(report, wait=False)
    assert fall_due(report, wait=False).state == "skipped"
    assert chat.user.http.post(f"/api/jobs/{report.pk}/run").status_code == 409
    hold.set()
    assert eventually(chat.texts) == ["the first one"]


def test_removing_a_job_stops_its_run(chat, model, report, fall_due, hold):
    model.script(Say("a long answer", hold=hold))
    fall_due(report, wait=False)
    eventually(lambda: model.requests)
    chat.user.http.delete(f"/api/jobs/{report.pk}").raise_for_status()
    eventually(lambda: Turn.objects.get().state == "cancelled")
    assert chat.texts() == []


def test_repeated_failures_pause_the_job(chat, model, report, fall_due):
    refusal = Fail(401, {"error": {"message": "bad key"}})
    model.script(refusal, Say("fine"), refusal, refusal, refusal, refusal)
    for _ in range(4):
        fall_due(report)
    assert report.enabled
    fall_due(report)
    assert not report.enabled
    assert len(notices := chat.texts("notice")) == 4
    assert "refused the API key" in notices[-1] and "now paused" in notices[-1]
    assert "1 paused" in next(status.statuses()).text
    assert "Next:" in chat.ask(f"/jobs resume {report.pk}")
    assert fall_due(report).state == "failed" and report.enabled


def test_a_job_runs_with_its_owners_current_rights(site, model, report, fall_due):
    site.agent.groups.add(group("engineers"))
    assert "not allowed" in fall_due(report).error
    assert model.requests == []


def test_a_disabled_owners_jobs_pause(li, report):
    li.person.is_active = False
    li.person.save()
    assert Job.objects.get(enabled=False).paused_because == "Its owner was disabled."


def test_an_approval_goes_to_the_owner_and_waiting_does_not_use_up_the_time(chat, model, add_job, fall_due):
    job = add_job(chat, kind="agent")
    model.script(Say(calls=[WRITE]), Say("Written."))
    fall_due(job, wait=False)
    assert "write_file" in eventually(lambda: chat.texts("notice"))[0]
    assert "deadline" not in Turn.objects.get().options
    chat.ask("yes")
    assert eventually(lambda: chat.texts("assistant")) == ["Written."]


def test_tools_approved_in_advance_run_only_within_the_owners_rights(site, chat, model, add_job, fall_due):
    job = add_job(chat, kind="agent", approved_tools=["write_file"])
    model.script(Say(calls=[WRITE]), Say("one"), Say(calls=[WRITE]), Say("two"))
    fall_due(job)
    assert "a.txt" in model.requests[1].tool_results[0]
    site.agent.toolrule_set.create(tool="write_file", decision="deny")
    fall_due(job)
    assert "denied" in model.requests[3].tool_results[0].lower()


def test_a_job_cannot_breed_jobs(model, report, fall_due):
    child = {"name": "child", "kind": "reminder", "message": "x", "every": 60}
    model.script(Say(calls=[Call("cron_add", child), Call("cron_run", {"job": "tests"})]), Say("done"))
    fall_due(report)
    assert ["cannot create" in result for result in model.requests[1].tool_results] == [True, True]
    assert Job.objects.count() == 1


def test_nor_can_its_subagent(chat, model, report, fall_due):
    child = {"name": "child", "kind": "reminder", "message": "x", "every": 60}
    model.script(Say(calls=[Call("subagent", {"task": "add a job"})]), Say(calls=[Call("cron_add", child)]))
    model.script(Say("I could not"), Say("done"))
    fall_due(report)
    assert "cannot create" in model.requests[2].tool_results[0]
    assert (Job.objects.count(), chat.texts()) == (1, ["done"])


def test_a_job_spends_its_owners_budget(chat, model, report, fall_due):
    ChatModel.objects.update(input_price=1000, output_price=0)
    Budget.objects.create(amount=2, person=chat.user.person)
    model.script(Say("costly", input_tokens=3000))
    assert [fall_due(report).state for _ in range(2)] == ["generated", "failed"]
    assert [call.job for call in ModelCall.objects.all()] == ["tests"]


def test_nothing_is_generated_for_a_bot_that_is_off(site, model, report, fall_due):
    site.bot.enabled = False
    site.bot.save()
    assert "switched this bot off" in fall_due(report).error
    assert model.requests == []


def test_a_deleted_conversation_does_not_lose_the_reminder(li, chat, add_job, fall_due):
    job = add_job(chat)
    li.http.delete(chat.path).raise_for_status()
    fall_due(job), fall_due(job)
    (opened,) = li.items("/api/conversations")
    assert (opened["title"], opened["unread"]) == ("water", True)
    assert len(li.items(f"/api/conversations/{opened['id']}/messages")) == 2


def test_one_broken_job_holds_up_no_other(chat, add_job, fall_due):
    broken, sound = add_job(chat, name="broken"), add_job(chat)
    Job.objects.filter(pk=broken.pk).update(schedule={"time_zone": "Gone/Away"}, wake_at=timezone.now())
    assert fall_due(sound).state == Run.State.GENERATED
    assert list(Job.objects.filter(enabled=False)) == [broken]


def test_admins_are_told_once_of_a_year_without_a_calendar(site, add_job, monkeypatch):
    chat = site.user("root", admin=True).chat()
    add_job(chat, schedule={"cron": "0 9 * * *", "days": "workdays"})
    for today in (date(2026, 12, 1), date(2089, 12, 1), date(2089, 12, 2)):
        monkeypatch.setattr(timezone, "localdate", lambda today=today: today)
        tasks.warn_of_calendar()
    (warning,) = chat.texts()
    assert "2090" in warning and Policy.stored().warned_of_year == 2090
    assert [line.text for line in status.statuses()] == [warning]


@pytest.mark.parametrize(
    "answer", ["Mail bounced from NO_REPLY", "A disk is at 95%. NO_REPLY does not apply."]
)
def test_the_word_for_silence_inside_a_sentence_is_text(chat, report, model, fall_due, answer):
    model.script(Say(answer))
    fall_due(report)
    assert chat.texts() == [answer]


def test_a_reminder_during_an_answer_arrives_once_and_starts_no_turn(chat, model, add_job, fall_due, hold):
    job = add_job(chat)
    model.script(Say("A long answer", hold=hold), Say("You are welcome."))
    chat.send("Explain")
    eventually(lambda: model.requests)
    fall_due(job)
    assert "Drink water" in chat.texts()
    hold.set()
    chat.until("done")
    chat.ask("Thanks")
    assert len(model.requests) == 2 and b"Drink water" in model.requests[-1].raw
    assert chat.texts().count("Drink water") == 1


def test_a_reminder_does_not_disturb_a_waiting_approval(chat, model, add_job, fall_due):
    job = add_job(chat)
    model.script(Say(calls=[WRITE]), Say("Written."))
    chat.send("Write")
    chat.until("approval")
    fall_due(job)
    assert "Drink water" in chat.texts()
    chat.send("yes")
    eventually(lambda: "Written." in chat.texts())
    assert "Declined" not in model.requests[-1].tool_results[0]
