"""A person's own jobs."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents.api.auth import caller
from agents.errors import Refused
from scheduling import jobs, lookup, outcomes, runs, words
from scheduling.forms import OwnJobForm
from scheduling.models import Job

PAGE_SIZE = 30


def _own(request: HttpRequest, job_id: int) -> Job:
    return get_object_or_404(jobs.with_chats(), owner=caller(request), pk=job_id)


def _card(job: Job) -> dict[str, Any]:
    return {
        "job": job,
        "schedule": words.schedule(job),
        "destination": words.destination(job),
        "status": words.status(job),
        "latest": job.runs.order_by("-due_at").first(),
    }


def job_list(request: HttpRequest) -> HttpResponse:
    own = jobs.with_chats().filter(owner=caller(request)).order_by(*lookup.SOONEST_FIRST)
    page = Paginator(own, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "scheduling/jobs.html", {"page": page, "cards": [_card(job) for job in page]})


def job_page(request: HttpRequest, job_id: int | None = None) -> HttpResponse:
    owner = caller(request)
    edited = Job(owner=owner) if job_id is None else _own(request, job_id)
    form = OwnJobForm(request.POST or None, instance=edited)
    if form.is_valid():
        messages.success(request, _("Saved."))
        return redirect("job", jobs.save(edited, owner).pk)
    context: dict[str, Any] = {"form": form}
    if job_id is not None:
        job = _own(request, job_id)
        context |= {
            "card": _card(job),
            "next_runs": words.next_runs(job),
            "warning": words.calendar_warning(job),
            "page": Paginator(job.runs.order_by("-due_at"), PAGE_SIZE).get_page(request.GET.get("page")),
        }
    return render(request, "scheduling/job.html", context)


@require_POST
def act(request: HttpRequest, job_id: int) -> HttpResponse:
    job = _own(request, job_id)
    try:
        match request.POST.get("do", "").split():
            case ["remove"]:
                jobs.remove(job)
                messages.success(request, _("Removed “%s”.") % job.name)
                return redirect("jobs")
            case ["pause" | "resume" as verb]:
                jobs.change(job.pk, caller(request), enabled=verb == "resume")
            case ["run"]:
                runs.run_now(job.pk)
                messages.success(request, _("Started “%s”.") % job.name)
            case ["resend", number] if number.isdecimal() and len(number) < 19:
                outcomes.resend(job.runs.filter(pk=int(number)).first())
                messages.success(request, _("It is being sent again."))
            case _:
                raise Http404
    except Refused as refusal:
        messages.error(request, str(refusal))
    except ValidationError as error:
        messages.error(request, words.problem(error))
    return redirect("jobs") if "from_list" in request.POST else redirect("job", job.pk)
