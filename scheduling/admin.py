from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.decorators import action

from agents.api.auth import caller
from agents.errors import Refused
from agents.gate import audit
from agents.models import Chat
from bots.models import Bot
from scheduling import destinations, jobs, outcomes, runs, words, workdays
from scheduling.forms import AGENT_OPTIONS, WHEN, JobForm
from scheduling.models import CalendarDay, Job, Policy, Run
from tools.admin.base import ACTIVITY, AGENTS, ModelAdmin, ReadOnly, is_superuser

RUNS_SHOWN = 10


def _each(request: HttpRequest, rows: Iterable[Any], verb: Callable[[Any], object], done: Any) -> None:
    for row in rows:
        try:
            verb(row)
        except Refused as refusal:
            messages.error(request, f"{row}: {refusal}")
        except ValidationError as error:
            messages.error(request, f"{row}: {words.problem(error)}")
        else:
            messages.success(request, f"{row}: {done}")


class GroupField(forms.ModelChoiceField[Chat]):
    def label_from_instance(self, obj: Chat) -> str:
        return destinations.label(obj)


class AdminJobForm(JobForm):
    bot = forms.ModelChoiceField(Bot.objects.order_by("name"), label=_("Bot"))
    group = GroupField(
        Chat.objects.filter(is_group=True, route__isnull=False).select_related("route__bot"),
        label=_("Group chat"),
        required=False,
        help_text=_("Empty means the owner's private chat with the bot."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.declared_fields:
            field = self.fields[name]
            if isinstance(field, forms.ModelChoiceField):
                field.widget = widgets.UnfoldAdminSelectWidget(choices=field.choices)
            else:
                is_switch = isinstance(field, forms.BooleanField)
                field.widget = (
                    widgets.UnfoldBooleanSwitchWidget() if is_switch else widgets.UnfoldAdminTextInputWidget()
                )
        if self.instance.pk and hasattr(chat := self.instance.chat, "route"):
            self.initial.update(bot=chat.route.bot_id, group=chat.pk if chat.is_group else None)

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        namesakes = Job.objects.filter(managed=True, name=name).exclude(pk=self.instance.pk or 0)
        if (self.instance.managed or not self.instance.pk) and namesakes.exists():
            raise ValidationError(_("An admin has already made a job of this name."))
        return name

    def chosen_chat(self) -> Chat:
        if self.instance.pk and not {"owner", "bot", "group"}.intersection(self.changed_data):
            return self.instance.chat
        group = self.cleaned_data["group"]
        return destinations.find(
            self.instance.owner, self.cleaned_data["bot"], group.route.external_id if group else ""
        )


class WarnsOfCalendar(ModelAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        today = timezone.localdate()
        # China announces a year in the November before, so an earlier warning would ask for the impossible.
        years = (today.year, today.year + (today.month >= 11))
        if request.method == "GET" and (warning := workdays.calendar().warning(*years)):
            messages.warning(request, warning)
        return super().changelist_view(request, extra_context)


@admin.register(Job)
class JobAdmin(WarnsOfCalendar):
    """A job acts with its owner's rights, so only superusers write one. Other staff can pause and run it."""

    menu, icon, menu_order = AGENTS, "schedule", 60
    form = AdminJobForm
    list_display = ["name", "owner", "kind", "sends_to", "when", "status", "last_run"]
    list_filter = ["enabled", "kind"]
    list_select_related = ["owner", "chat__route__bot"]
    search_fields = ["name", "owner__username", "owner__name"]
    autocomplete_fields = ["owner"]
    readonly_fields = ["sends_to", "when", "status", "next_runs", "history"]
    actions = ["run_selected", "pause_selected", "resume_selected"]
    actions_submit_line = ["save_and_run"]

    def get_fieldsets(self, request: HttpRequest, obj: Job | None = None) -> Any:
        state = (None, {"fields": ["sends_to", "when", "status", "next_runs", "history"]})
        if not self.has_change_permission(request, obj):
            return [(None, {"fields": ["name", "owner", "kind"]}), state]
        return [
            *([state] if obj else []),
            (_("What"), {"fields": ["name", "owner", "kind", "message", "bot", "group", "enabled"]}),
            (_("When"), {"fields": [*WHEN, "grace"]}),
            (_("For an agent job"), {"fields": AGENT_OPTIONS}),
        ]

    def get_form(
        self, request: HttpRequest, obj: Job | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        if not self.has_change_permission(request, obj):
            kwargs["form"] = forms.ModelForm
        return super().get_form(request, obj, change, **kwargs)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_change_permission(self, request: HttpRequest, obj: Job | None = None) -> bool:
        return is_superuser(request)

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("scheduling.change_job")

    def save_model(self, request: HttpRequest, obj: Job, form: Any, change: bool) -> None:
        obj.managed |= not change
        jobs.save(obj, caller(request))
        super().save_model(request, obj, form, change)  # Unfold runs "Save and run now" here

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Runs cannot be deleted alone, and go with their job."""
        return [str(job) for job in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Job) -> None:
        jobs.remove(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Job]) -> None:
        for job in queryset:
            jobs.remove(job)

    @admin.action(description=_("Run now"), permissions=["operate"])
    def run_selected(self, request: HttpRequest, rows: Iterable[Job]) -> None:
        def run(job: Job) -> None:
            runs.run_now(job.pk)
            audit.record("job run", caller(request), job.name, job=job.pk, owner=job.owner.username)

        _each(request, rows, run, _("Started."))

    @action(description=_("Save and run now"), permissions=["change"])  # type: ignore[untyped-decorator]
    def save_and_run(self, request: HttpRequest, job: Job) -> None:
        self.run_selected(request, [job])

    @admin.action(description=_("Pause"), permissions=["operate"])
    def pause_selected(self, request: HttpRequest, rows: Iterable[Job]) -> None:
        _each(request, rows, lambda job: jobs.change(job.pk, caller(request), enabled=False), _("Paused."))

    @admin.action(description=_("Resume"), permissions=["operate"])
    def resume_selected(self, request: HttpRequest, rows: Iterable[Job]) -> None:
        _each(request, rows, lambda job: jobs.change(job.pk, caller(request), enabled=True), _("Resumed."))

    @admin.display(description=_("sends to"))
    def sends_to(self, job: Job) -> str:
        return words.destination(job)

    @admin.display(description=_("schedule"))
    def when(self, job: Job) -> str:
        return words.schedule(job)

    @admin.display(description=_("state"), ordering="wake_at")
    def status(self, job: Job) -> str:
        return words.status(job)

    @admin.display(description=_("last run"))
    def last_run(self, job: Job) -> str:
        return latest.outcome if (latest := job.runs.order_by("-due_at").first()) else ""

    @admin.display(description=_("next runs"))
    def next_runs(self, job: Job) -> str:
        lines = [*words.next_runs(job), words.calendar_warning(job)]
        return format_html_join("", "<div>{}</div>", ((line,) for line in lines if line)) or "-"

    @admin.display(description=_("history"))
    def history(self, job: Job) -> str:
        latest = job.runs.order_by("-due_at")[:RUNS_SHOWN]
        return format_html(
            '{}<a class="text-primary-600" href="{}?job__id__exact={}">{}</a>',
            format_html_join(
                "", "<div>{} · {}</div>", ((words.due_time(run), run.outcome) for run in latest)
            ),
            reverse("admin:scheduling_run_changelist"),
            job.pk,
            _("All runs"),
        )


@admin.register(Run)
class RunAdmin(ReadOnly, ModelAdmin):
    """A result is read in its conversation, where the reading is audited."""

    menu, icon, menu_order = ACTIVITY, "event_available", 30
    list_display = ["job", "owner", "due_at", "result"]
    list_filter = ["state"]
    list_select_related = ["job__owner"]
    search_fields = ["job__name", "job__owner__username"]
    fields = readonly_fields = [
        "job",
        "owner",
        "due_at",
        "started_at",
        "finished_at",
        "result",
        "conversation",
    ]
    actions = ["resend_selected"]

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("scheduling.change_job")

    @admin.action(description=_("Resend"), permissions=["operate"])
    def resend_selected(self, request: HttpRequest, rows: Iterable[Run]) -> None:
        _each(request, rows, outcomes.resend, _("It is being sent again."))

    @admin.display(description=_("owner"))
    def owner(self, run: Run) -> str:
        return str(run.job.owner)

    @admin.display(description=_("outcome"))
    def result(self, run: Run) -> str:
        return run.outcome

    @admin.display(description=_("conversation"))
    def conversation(self, run: Run) -> str:
        if not run.turn:
            return "-"
        link = reverse("admin:agents_conversation_change", args=[run.turn.conversation_id])
        return format_html('<a class="text-primary-600" href="{}">{}</a>', link, _("Steps and tokens"))


@admin.register(CalendarDay)
class CalendarDayAdmin(WarnsOfCalendar):
    menu, icon, menu_order = AGENTS, "calendar_month", 61
    list_display = ["date", "working", "note"]
    ordering = ["-date"]


@admin.register(Policy)
class PolicyAdmin(ModelAdmin):
    menu, icon, menu_order = AGENTS, "tune", 62

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("admin:scheduling_policy_change", Policy.stored().pk)
