"""The API, the apply file, the personal page and the admin."""

from datetime import date

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone
from playwright.sync_api import expect

from mozi_site import apply
from mozi_site.apply_file import BadFile
from scheduling.models import Job, Policy
from scheduling.workdays import official_year
from tests.support.factories import group


def test_a_preview_may_start_in_the_past(site):
    zhao = site.user("zhao", time_zone="Asia/Shanghai")
    asked = {"schedule": {"cron": "0 9 * * *", "days": "workdays"}, "after": "2026-09-30 10:00", "count": 3}
    assert zhao.http.post("/api/jobs/preview", json=asked).json() == {
        "times": [f"2026-10-{day}T09:00:00+08:00" for day in ("08", "09", "10")]
    }


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"schedule": {"at": "2020-01-01 09:00"}}, "in the past"),
        ({"schedule": {"every": 5}}, "once in 60 seconds"),
        ({"schedule": {"cron": "0,5 0 9 * * *"}}, "once in 60 seconds"),
        ({"name": " "}, "name: This field cannot be blank"),
        ({"message": "x" * 20_001}, "at most 20000 characters"),
        ({"timeout": 0}, "timeout"),
        ({"model": "gpt"}, "lab/big"),
        ({"approved_tools": ["bash"]}, "cannot approve “bash”"),
        ({"approved_tools": ["*"]}, "cannot approve"),
        ({"conversation": None}, "conversation"),
    ],
)
def test_a_bad_job_is_refused_with_the_reason(site, li, fields, reason):
    site.agent.toolrule_set.create(tool="bash", decision="ask", approvers=group("leads"))
    job = {
        "name": "a",
        "conversation": li.chat().id,
        "schedule": {"every": 60},
        "message": "b",
        "kind": "agent",
    }
    refused = li.http.post("/api/jobs", json=job | fields)
    assert refused.status_code == 422 and reason in refused.json()["detail"]
    assert not Job.objects.exists()


def test_a_person_has_only_so_many_jobs(li, add_job, fall_due):
    Policy.objects.create(jobs_per_person=1)
    once = add_job(chat := li.chat(), schedule={"at": "2999-01-01 09:00"})
    with pytest.raises(AssertionError, match="can have 1 jobs"):
        add_job(chat)
    fall_due(once)
    add_job(chat)
    assert li.http.patch(f"/api/jobs/{once.pk}", json={"schedule": {"every": 60}}).status_code == 422


def test_someone_elses_job_is_a_404(site, li, add_job, fall_due, client):
    job, wang = add_job(chat := li.chat()), site.user("wang")
    path, run = f"/api/jobs/{job.pk}", fall_due(job)
    mine = {"name": "a", "schedule": {"every": 60}, "message": "b"}
    client.force_login(wang.person)
    answers = [
        wang.http.get(path),
        wang.http.patch(path, json={"enabled": False}),
        wang.http.delete(path),
        wang.http.post(f"{path}/run"),
        wang.http.get(f"{path}/runs"),
        wang.http.post(f"{path}/runs/{run.pk}/resend"),
        wang.http.post("/api/jobs", json=mine | {"conversation": chat.id}),
        wang.http.post("/api/jobs", json=mine | {"chat": job.chat_id}),
        client.get(f"/jobs/{job.pk}"),
        client.post(f"/jobs/{job.pk}/do", {"do": "remove"}),
    ]
    assert {answer.status_code for answer in answers} == {404}
    assert wang.items("/api/jobs") == wang.items("/api/jobs/chats") == []


def test_the_api_shows_jobs_and_their_runs(li, add_job):
    job = add_job(li.chat())
    path = f"/api/jobs/{job.pk}"
    assert li.http.post(f"{path}/run").status_code == 202
    assert (
        li.http.patch(path, json={"name": "tea"}).json()["next_times"]
        == li.items("/api/jobs")[0]["next_times"]
    )
    assert Job.objects.get(name="tea").wake_at == job.wake_at
    (run,) = li.items(f"{path}/runs")
    assert (run["state"], run["delivery"], run["text"]) == ("generated", "delivered", "Drink water")


@pytest.mark.parametrize("typed", ["2026-10-09", "2026.10.9", "2026年10月9日", "2026/10/9 0:00", "20261009"])
def test_a_calendar_day_is_read_in_each_spelling_that_begins_with_the_year(li, typed):
    apply.apply({"calendar_days": [{"date": typed}]})
    assert [str(day["date"]) for day in apply.export()["calendar_days"]] == ["2026-10-09"]


def test_applying_twice_changes_nothing_and_export_leaves_out_peoples_own_jobs(li, add_job, fall_due):
    add_job(li.chat(), name="private")
    basics = {"owner": "li", "bot": "mozi", "message": "hello"}
    document = {
        "job_settings": [{"country": "cn", "jobs_per_person": 5}],
        "calendar_days": [{"date": "2026/10/9", "note": "Shutdown"}],
        "jobs": [
            {
                "name": "hourly",
                "schedule": {"every": 3600},
                "kind": "Agent",
                "approved_tools": "bash",
                **basics,
            },
            {
                "name": "daily",
                "schedule": {"cron": "0 9 * * *", "days": "workdays"},
                "enabled": False,
                **basics,
            },
        ],
    }
    assert all(line.endswith("created") for line in apply.apply(document))
    assert all(line.endswith("unchanged") for line in apply.apply(document))
    exported = {name: entries for name, entries in apply.export().items() if name in document}
    assert [job["name"] for job in exported["jobs"]] == ["hourly", "daily"]
    assert all(line.endswith("unchanged") for line in apply.apply(exported))
    assert fall_due(Job.objects.get(name="hourly")).delivery == "delivered"


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (
            {"jobs": [{"name": "a", "owner": "li", "bot": "mozi", "message": "b"}]},
            "schedule: This field is req",
        ),
        ({"calendar_days": [{"date": "2026-02-30"}]}, "invalid date"),
        ({"calendar_days": [{"date": "09/10/2026"}]}, "“09/10/2026”.*YYYY-MM-DD"),
        ({"job_settings": [{"country": "XX"}]}, "Unknown country"),
    ],
)
def test_a_bad_entry_is_named(li, document, reason):
    with pytest.raises(BadFile, match=reason):
        apply.apply(document)


def test_a_person_manages_jobs_on_their_page(li, log_in):
    page = log_in(li, "/jobs")
    page.get_by_role("link", name="New job").click()
    page.fill("[name=name]", "<b>Stand-up</b>")
    page.fill("[name=message]", "Stand-up in five minutes")
    page.fill("[name=cron]", "0 9 30 2 *")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("never comes")).to_be_visible()
    page.fill("[name=cron]", "55 9 * * *")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("<b>Stand-up</b>")
    expect(page.locator("#next-runs li")).to_contain_text(["09:55"] * 5)
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_role("cell", name="Generated, delivered")).to_be_visible()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_text("Remove", exact=True).click()
    page.get_by_role("button", name="Remove it and its history").click()
    expect(page.get_by_text("You have no jobs")).to_be_visible()


def test_an_admin_adds_previews_runs_pauses_and_deletes_a_job(site, li, log_in):
    page = log_in(site.user("root", admin=True), f"/admin/scheduling/job/add/?owner={li.person.pk}")
    page.fill("[name=name]", "Stand-up")
    page.fill("[name=message]", "Stand-up in five minutes")
    page.select_option("[name=bot]", label="mozi")
    page.fill("[name=cron]", "55 9 * * *")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.get_by_text("09:55")).to_have_count(7)
    page.get_by_role("button", name="Save and run now").click()
    expect(page.get_by_text("Generated, delivered")).to_be_visible()
    assert li.items("/api/conversations")[0]["unread"]
    page.locator(".action-select").check()
    page.select_option("[name=action]", "pause_selected")
    page.locator("[name=index]").click()
    expect(page.get_by_text("Stand-up: Paused.")).to_be_visible()
    page.goto(f"{site.url}/admin/scheduling/job/{Job.objects.get(enabled=False).pk}/delete/")
    page.get_by_role("button", name="Yes, I’m sure").click()
    expect(page.get_by_text("deleted successfully")).to_be_visible()


def test_staff_can_pause_a_job_but_not_read_or_rewrite_it(site, li, add_job, fall_due, client):
    run = fall_due(job := add_job(li.chat()))
    staff = site.user("ops", is_staff=True).person
    staff.user_permissions.set(Permission.objects.filter(codename__in=["change_job", "view_run"]))
    client.force_login(staff)
    form = f"/admin/scheduling/job/{job.pk}/change/"
    for path in (
        form,
        f"/admin/scheduling/run/{run.pk}/change/",
        f"/admin/scheduling/run/?job__id__exact={job.pk}",
    ):
        shown = client.get(path)
        assert shown.status_code == 200 and "Drink water" not in shown.text
    assert client.post(form, {"message": "mine"}).status_code == 403
    client.post("/admin/scheduling/job/", {"action": "pause_selected", "_selected_action": job.pk})
    assert not Job.objects.get().enabled


def test_the_admin_warns_of_a_coming_year_without_official_data(site, client, monkeypatch):
    client.force_login(site.user("root", admin=True).person)
    last = next(year for year in range(2027, 2100) if not official_year("CN", year + 1).is_announced)
    for year, month, warns in ((last, 10, False), (last, 11, True), (last + 1, 6, True)):
        monkeypatch.setattr(timezone, "localdate", lambda year=year, month=month: date(year, month, 1))
        assert ("no official calendar" in client.get("/admin/scheduling/calendarday/").text) == warns
