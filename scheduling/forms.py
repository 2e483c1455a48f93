"""The job form of the personal page, and the admin's, which also chooses the owner."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from agents.errors import Refused
from agents.models import Chat
from bots.webchat.access import bots_for
from scheduling import destinations, jobs
from scheduling.models import Job
from scheduling.schedules import WORKDAYS, Schedule
from tools.text import split_list

WHEN = ("cron", "every", "at", "workdays", "time_zone")
AGENT_OPTIONS = ("model", "timeout", "tools")


class JobForm(forms.ModelForm[Job]):
    cron = forms.CharField(
        label=_("Cron expression"),
        required=False,
        help_text=_("Minute, hour, day, month and weekday: 0 9 * * * is every day at nine."),
    )
    every = forms.IntegerField(label=_("Or every so many seconds"), required=False)
    at = forms.CharField(label=_("Or once, at"), required=False, help_text=_("Such as 2030-01-31 09:00."))
    workdays = forms.BooleanField(label=_("Only on working days"), required=False)
    time_zone = forms.CharField(label=_("Time zone"), required=False, help_text=_("Empty means the owner's."))
    tools = forms.CharField(
        label=_("Tools approved in advance"),
        required=False,
        help_text=_("Names such as bash, with commas between. They run in this job without asking."),
    )

    class Meta:
        model = Job
        fields = ["name", "kind", "message", "model", "timeout", "grace"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            stored = self.instance.schedule
            self.initial |= stored | {
                "workdays": "days" in stored,
                "tools": ", ".join(self.instance.approved_tools),
            }
            if at := Schedule.load(stored).at:
                self.initial["at"] = f"{at.astimezone(Schedule.load(stored).zone):%Y-%m-%d %H:%M:%S}"

    def chosen_chat(self) -> Chat:
        raise NotImplementedError

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if self.errors:
            return
        job, typed = self.instance, self.cleaned_data
        if not job.pk or set(WHEN).intersection(self.changed_data):
            job.schedule = {key: typed[key] for key in ("cron", "every", "at")}
            job.schedule["time_zone"] = typed["time_zone"] or job.owner.zone.key
            job.schedule["days"] = WORKDAYS if typed["workdays"] else None
        job.approved_tools = split_list(typed["tools"], at_spaces=True)
        try:
            job.chat = self.chosen_chat()
            jobs.prepare(job)
        except Refused as refusal:
            self.add_error(None, str(refusal))
        except ValidationError as error:
            self.add_error(None, error.messages)


class OwnJobForm(JobForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        owner = self.instance.owner
        for bot in bots_for(owner):
            destinations.find(owner, bot)  # opens WebChat for someone who has not used it yet
        self.chats = {str(chat.pk): chat for chat in destinations.chats_of(owner)}
        choices = [(key, destinations.label(chat)) for key, chat in self.chats.items()]
        self.fields["sends_to"] = forms.ChoiceField(label=_("Sends to"), choices=choices)
        self.initial["sends_to"] = self.instance.chat_id
        self.initial.setdefault("time_zone", owner.zone.key)

    def chosen_chat(self) -> Chat:
        return self.chats[self.cleaned_data["sends_to"]]

    def sections(self) -> list[tuple[Any, list[forms.BoundField]]]:
        names = [
            (_("What"), ("name", "kind", "message", "sends_to")),
            (_("When"), (*WHEN, "grace")),
            (_("For an agent job"), AGENT_OPTIONS),
        ]
        return [(title, [self[name] for name in fields]) for title, fields in names]
