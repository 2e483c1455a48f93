"""Jobs in the groups of real platforms' emulators."""

import json
import re
import signal
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from agents.conversations import tell
from bots.people import linking
from mozi_site.apply import apply
from scheduling.models import Job
from tests.scheduling.test_processes import generated, set_due, sql
from tests.support.admin import ADMIN, admin_pages
from tests.support.emulator import Call, Say
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.waiting import eventually

TABLE = "| 套件 | 失败 |\n|---|---|\n| arm | 2 |"
DAILY = {"name": "测试结果", "kind": "agent", "message": "发测试结果", "every": 86400}


def bot_on(platform):
    listed = [platform.sender_id(name) for name in ("zhao", "wang")]
    return {
        "name": "chat",
        "agent": "mozi",
        "platform": platform.platform,
        "allow_from": listed,
    } | platform.settings


@pytest.fixture
def start(site, model):
    """Puts a bot on a platform, where zhao makes a daily job in the group `tests`."""
    started = []

    def make(kind=Feishu, **where):
        started.append(platform := kind().__enter__())
        apply({"bots": [bot_on(platform)]})
        model.script(Say(calls=[Call("cron_add", DAILY)]), Say("scheduled"))
        platform.ask("every day", sender="zhao", group="tests", **where)
        return platform, Job.objects.get()

    yield make
    for platform in started:
        platform.__exit__()
        assert not platform.violations


@pytest.mark.parametrize("kind", [Feishu, DingTalk])
def test_an_owner_who_spoke_only_in_the_group_is_asked_in_private(start, kind, model, fall_due):
    platform, job = start(kind)
    model.script(Say(calls=[Call("write_file", {"path": "a.txt", "content": "x"})]), Say("Written."))
    fall_due(job, wait=False)
    platform.wait_for("write_file", chat="zhao")
    platform.say("yes", sender="zhao")
    platform.wait_for("Written.", chat="tests")
    assert platform.texts("tests") == ["scheduled", "Written."]


def test_a_report_stays_out_of_a_later_thread_and_is_context_for_every_member(start, model, fall_due):
    platform, job = start()
    model.script(Say("aside"), Say("2 tests failed"), Say("those"))
    platform.ask("something else", sender="zhao", group="tests", thread="other")
    fall_due(job)
    assert platform.wait_for("2 tests failed", chat="tests").thread == ""
    platform.ask("which?", sender="wang", group="tests")
    assert "2 tests failed" in model.requests[-1].last_user_text


def test_an_unlinked_account_is_told_nothing_more(start):
    platform, job = start()
    tell(job.owner_id, "first")
    platform.wait_for("first", chat="zhao")
    linking.unlink(job.owner.identities.get())
    assert tell(job.owner_id, "second").conversation.chat.route.bot.platform == "webchat"


def test_a_group_is_not_shown_its_members_other_jobs(start, model):
    platform, _job = start()
    model.script(Say(calls=[Call("cron_add", DAILY | {"name": "interview"})]), Say("scheduled"))
    platform.ask("every day", sender="zhao")
    assert "interview" in platform.ask("/jobs", sender="zhao")
    in_group = platform.ask("/jobs", sender="zhao", group="tests")
    assert "测试结果" in in_group and "interview" not in in_group
    assert "测试结果" not in platform.ask("/jobs", sender="wang", group="tests")


def test_undelivered_runs_pause_the_job_and_leaving_the_group_ends_its_reports(start, model, fall_due):
    platform, job = start()
    for told in (1, 2, 3):
        platform.failures.append("gone")
        fall_due(job)
        eventually(lambda told=told: len(platform.texts("zhao")) == told)
    assert not Job.objects.get().enabled
    Job.objects.update(enabled=True)
    job.chat.members.clear()
    assert "not a member" in fall_due(job).error


def test_resend_takes_the_result_that_did_not_arrive(start, model, fall_due):
    platform, job = start()
    model.script(Say("first"), Say("second"))
    platform.failures.append("gone")
    fall_due(job)
    platform.wait_for("/jobs resend", chat="zhao")
    fall_due(job)
    platform.wait_for("second", chat="tests")
    platform.say(f"/jobs resend {job.pk}", sender="zhao")
    eventually(lambda: len(platform.texts("tests")) == 3)
    assert platform.texts("tests") == ["scheduled", "second", "first"]


def test_a_kill_around_the_due_time_shows_one_message_on_feishu(installation, model):
    """The server dies when Feishu has shown one reminder and not yet confirmed it."""

    class Fatal(Feishu):
        def _show(self, shown, kind, content):
            super()._show(shown, kind, content)
            if shown.text == "during" and not killed.is_set():
                installation.kill()
                killed.set()

    killed, names = threading.Event(), ["after", "during", "before"]
    with Fatal() as feishu:
        installation.configure(model, bots=[bot_on(feishu)])
        installation.start()
        once = {"kind": "reminder", "at": "2999-01-01 09:00"}
        model.script(
            Say(calls=[Call("cron_add", once | {"name": n, "message": n}) for n in names]), Say("ok")
        )
        feishu.ask("remind us", sender="zhao", group="tests")
        set_due(installation, "after"), set_due(installation, "during")
        eventually(killed.is_set)
        set_due(installation, "before")
        installation.start()
        eventually(lambda: generated(installation) == 3)
        eventually(lambda: sql(installation, "SELECT DISTINCT state FROM bots_delivery") == [("delivered",)])
        assert sorted(text.split("\n")[0] for text in feishu.texts("tests")) == sorted([*names, "ok"])
        assert not feishu.violations


@pytest.fixture
def page():
    """The address of the results page."""

    class Results(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"arm: 2 failed")

    with HTTPServer(("127.0.0.1", 0), Results) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/nightly"
        server.shutdown()


def test_tuesday_a_working_day_report_from_request_to_resend(installation, model, page):
    """In a Feishu group, on a real server with the real beat."""
    with Feishu() as feishu:
        today = datetime.now(UTC).date()
        installation.configure(
            model,
            agent={"tools": {"write_file": "allow"}},
            bots=[bot_on(feishu)],
            people=[ADMIN],
            allowed_addresses=[{"address": "127.0.0.1", "port": urlsplit(page).port}],
            calendar_days=[
                {"date": "2026-10-09", "note": "Shutdown"},
                *({"date": str(today + timedelta(days=n)), "working": True} for n in (-1, 0, 1)),
            ],
        )
        installation.environment["TZ"] = "Asia/Shanghai"
        installation.start()

        def bring_forward(job_id, seconds):
            due = datetime.now(UTC) + timedelta(seconds=seconds)
            cron = f"{due.second} {due.minute} {due.hour} * * *"
            schedule = json.dumps({"cron": cron, "time_zone": "UTC", "days": "workdays"})
            changes = f"schedule = '{schedule}', wake_at = '{due:%Y-%m-%d %H:%M:%S}'"
            sql(installation, f"UPDATE scheduling_job SET {changes} WHERE id = {job_id}")

        task = {"name": "测试结果", "kind": "agent", "message": f"把 {page} 的结果发到本群", "workdays": True}
        model.script(Say(calls=[Call("cron_add", task | {"cron": "0 9 * * 1-5"})]))
        model.respond = lambda request: Say(request.tool_results[0])
        confirmation = feishu.ask(
            f"每个工作日 9 点把昨晚的测试结果发到本群 {page}", sender="zhao", group="tests"
        )
        assert all(fact in confirmation for fact in ("Zhao", "tests (chat)", "Asia/Shanghai"))
        assert len(re.findall(r"\d{4}-\d\d-\d\d 09:00", confirmation)) == 5

        schedule = json.loads(sql(installation, "SELECT schedule FROM scheduling_job")[0][0])
        asked = {"schedule": schedule, "after": "2026-09-30 08:00", "count": 4}
        times = installation.user().http.post("/api/jobs/preview", json=asked).json()["times"]
        assert [time[5:10] for time in times] == ["09-30", "10-08", "10-10", "10-12"]

        csv = Call("write_file", {"path": "night.csv", "content": "suite,failed\narm,2\n"})
        steps = [Call("web_fetch", {"url": page}), csv, Call("send_file", {"path": "night.csv"})]
        model.script(*(Say(calls=[call]) for call in steps), Say(TABLE))
        installation.kill(how=signal.SIGTERM)
        bring_forward(1, 0)
        installation.start()
        report = feishu.wait_for("arm | 2", chat="tests")
        assert [element["tag"] for element in report.raw["body"]["elements"]] == ["table"]
        assert eventually(lambda: [s.file for s in feishu.shown if s.file]) == [
            ("night.csv", b"suite,failed\narm,2\n")
        ]
        assert "arm: 2 failed" in model.requests[-3].tool_results[0]
        assert len(feishu.texts("tests")) == 2

        feishu.failures.append("gone")
        model.script(Say("第二天的结果"))
        bring_forward(1, 1)  # never the second of the first run, which would count as the same run
        feishu.wait_for("/jobs resend 1", chat="zhao")
        outcomes = "SELECT r.state, d.state FROM scheduling_run r JOIN bots_delivery d USING (message_id) ORDER BY r.id"
        assert sql(installation, outcomes) == [("generated", "delivered"), ("generated", "failed")]
        assert "Generated, not delivered" in admin_pages(installation, "/admin/scheduling/run/")[0]
        calls = len(model.requests)
        feishu.say("/jobs resend 1", sender="zhao")
        feishu.wait_for("第二天的结果", chat="tests")
        assert len(model.requests) == calls

        watch = {
            "name": "disk",
            "kind": "agent",
            "message": "Tell me only if a disk passes 90%",
            "every": 3600,
        }
        model.script(Say(calls=[Call("cron_add", watch | {"approved_tools": ["bash"]})]), Say("watching"))
        feishu.say(watch["message"], sender="zhao", group="tests")
        feishu.wait_for("cron_add", chat="tests")
        feishu.say("同意", sender="zhao", group="tests")
        feishu.wait_for("watching", chat="tests")
        before = len(feishu.shown)
        model.script(Say(calls=[Call("bash", {"command": "df --output=pcent ."})]), Say("NO_REPLY"))
        bring_forward(2, 0)
        eventually(lambda: sql(installation, "SELECT 1 FROM scheduling_run WHERE state = 'silent'"))
        assert re.search(r"\d+%", model.requests[-1].tool_results[0])
        assert len(feishu.shown) == before and not feishu.violations
