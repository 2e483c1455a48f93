"""The two pages of the first run: the admin's account, and a provider."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required, user_passes_test
from django.contrib.auth.forms import BaseUserCreationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.models import Person, Provider
from agents.models.people import validate_time_zone
from agents.models.provider import preset_choices
from agents.probe import probe
from agents.wires.presets import PRESETS
from mozi_site import installation, setup_link
from tools import runtime


class AccountForm(BaseUserCreationForm[Person]):
    class Meta:
        model = Person
        fields = ["username"]
        help_texts = {"username": ""}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = _("At least 8 characters. Not a common one, nor only digits.")
        self.fields["password2"].help_text = ""


@login_not_required
def account(request: HttpRequest, token: str) -> HttpResponse:
    expected = setup_link.token()
    if expected is None or not constant_time_compare(token, expected):
        return render(request, "setup/spent.html", {"claimed": expected is None}, status=404)
    form = AccountForm(request.POST or None)
    if form.is_valid() and setup_link.spend():
        form.instance.is_staff = form.instance.is_superuser = True
        with suppress(ValidationError):
            validate_time_zone(zone := request.POST.get("time_zone", ""))
            form.instance.time_zone = zone
        login(request, form.save(), "django.contrib.auth.backends.ModelBackend")
        return redirect("webchat")
    return render(
        request, "setup/account.html", {"form": form, "needs_provider": not Provider.objects.exists()}
    )


class ProviderForm(forms.Form):
    preset = forms.ChoiceField(label=gettext_lazy("Provider"), choices=preset_choices)
    api_key = forms.CharField(
        label=gettext_lazy("API key"),
        required=False,
        # Or the browser would fill in the password that was just chosen, and it would go to the provider.
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
    )
    base_url = forms.CharField(label=gettext_lazy("Base URL"), required=False)
    model = forms.CharField(label=gettext_lazy("Model"), required=False, max_length=200)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if self.errors:
            return data
        preset = PRESETS[data["preset"]]
        if preset.needs_key and not data["api_key"]:
            raise ValidationError({"api_key": _("This provider needs a key.")})
        provider = Provider(
            name=preset.id, preset=preset.id, api_key=data["api_key"], base_url=data["base_url"]
        )
        provider.clean()
        provider.clean_fields(exclude=["name"])
        result = runtime.wait_for(probe(provider.endpoint, data["model"] or preset.default_model))
        if result.key_refused:
            raise ValidationError(
                {
                    "api_key": _(
                        "The provider refused this key. Check that it is whole, and for this provider."
                    )
                }
            )
        if result.problem:
            hint = [_("Its models: %s") % ", ".join(result.models[:30])] if result.models else []
            raise ValidationError([result.problem, *hint])
        return {"provider": provider, "model": result.answered}


@user_passes_test(lambda person: getattr(person, "is_superuser", False))
def provider(request: HttpRequest) -> HttpResponse:
    if Provider.objects.exists():
        return redirect("webchat")
    form = ProviderForm(request.POST or None)
    if form.is_valid():
        installation.add_provider(**form.cleaned_data)
        return redirect("webchat")
    presets = {
        p.id: {"base_url": p.base_url, "model": p.default_model, "needs_key": p.needs_key}
        for p in PRESETS.values()
    }
    return render(request, "setup/provider.html", {"form": form, "presets": presets})
