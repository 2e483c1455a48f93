from functools import cache
from typing import Any
from uuid import UUID
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie

from agents import attachments
from agents.api.auth import caller
from agents.models import Mode, Person, Provider
from bots.webchat import access
from bots.webchat.schemas import BotOut


@cache
def _modules() -> list[str]:
    """Named in the page, so that the browser need not discover them one import at a time."""
    folder = "mozi/webchat"
    return [f"{folder}/{path.name}" for path in (settings.ASSETS / "static" / folder).glob("*.js")]


@never_cache
@ensure_csrf_cookie
def webchat(request: HttpRequest, conversation_id: UUID | None = None) -> HttpResponse:
    person = caller(request)
    if person.is_superuser and not Provider.objects.exists():
        return redirect("setup-provider")
    if conversation_id and not access.conversations_of(person).filter(pk=conversation_id).exists():
        raise Http404
    setup = {
        "person": person.pk,
        "timeZone": person.time_zone,
        "bots": [BotOut.from_orm(bot).model_dump() for bot in access.bots_for(person)],
        "modes": dict(Mode.choices),
        "maxBytes": settings.MAX_UPLOAD_BYTES,
        "maxFiles": attachments.MAX_PER_MESSAGE,
        "pictureTypes": sorted(attachments.PICTURE_TYPES),
    }
    return render(request, "webchat/index.html", {"setup": setup, "modules": _modules()})


def _languages() -> list[tuple[str, str]]:
    return [("", _("The browser's")), *settings.LANGUAGES]


def _time_zones() -> list[tuple[str, str]]:
    servers = _("The server's (%(zone)s)") % {"zone": settings.TIME_ZONE}
    return [("", servers), *((name, name.replace("_", " ")) for name in sorted(available_timezones()))]


class PreferencesForm(forms.ModelForm[Person]):
    language = forms.ChoiceField(label=gettext_lazy("Language"), choices=_languages, required=False)
    time_zone = forms.ChoiceField(
        label=gettext_lazy("Time zone"),
        choices=_time_zones,
        required=False,
        help_text=gettext_lazy("Bots use it when you speak of a time or a date."),
    )

    class Meta:
        model = Person
        fields = ["language", "time_zone"]


def preferences(request: HttpRequest) -> HttpResponse:
    person = caller(request)
    form = PreferencesForm(request.POST or None, instance=person, label_suffix="")
    if form.is_valid():
        person.save(update_fields=form.Meta.fields)
        with person.speaking():
            messages.success(request, _("Saved."))
        return redirect("preferences")
    return render(request, "webchat/preferences.html", {"form": form})


class ChangePassword(SuccessMessageMixin[Any], PasswordChangeView):
    template_name = "registration/password.html"
    success_url = "/"
    success_message = gettext_lazy("Your password has been changed.")
