from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling import clock
from scheduling.models import Job, Run
from tests.support.waiting import eventually


@pytest.fixture
def add_job():
    """Makes a job through the API, by default a daily reminder in the given conversation."""

    def add(chat, **fields):
        given = {
            "name": "water",
            "conversation": chat.id,
            "schedule": {"every": 86400},
            "message": "Drink water",
        }
        made = chat.user.http.post("/api/jobs", json=given | fields)
        assert made.status_code == 200, made.text
        return Job.objects.get(pk=made.json()["id"])

    return add


@pytest.fixture
def fall_due():
    """Moves a job's schedule so that it fell due `ago`, starts it, and returns its latest run once that has ended."""

    def tick(job, *, wait=True, **ago):
        due = timezone.now() - timedelta(**ago)
        job.refresh_from_db()
        job.schedule["at" if "at" in job.schedule else "anchor"] = due.isoformat()
        Job.objects.filter(pk=job.pk).update(schedule=job.schedule, wake_at=due)
        clock.start_due()
        if wait:
            eventually(lambda: not job.runs.filter(state=Run.State.RUNNING).exists())
        job.refresh_from_db()
        return job.runs.order_by("due_at").last()

    return tick
