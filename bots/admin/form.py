"""The bot's form. It has every platform's fields, and shows and reads only those of the chosen one."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from unfold import widgets

from bots.models import Bot
from bots.platforms.declaration import Field
from bots.platforms.registry import PLATFORMS
from bots.platforms.values import clean_value
from tools.secrets import REMOVE, SecretFormField


def input_name(platform: str, name: str) -> str:
    return f"{platform.replace('-', '_')}_{name}"


PLATFORM_OF = {input_name(p.id, field.name): p.id for p in PLATFORMS.values() for field in p.fields}


def _input(field: Field) -> forms.Field:
    options: dict[str, Any] = {"label": capfirst(field.label), "help_text": field.help, "required": False}
    if field.secret:
        attributes = {"class": " ".join(widgets.INPUT_CLASSES), "autocomplete": "new-password"}
        return SecretFormField(widget=forms.PasswordInput(attributes), **options)
    if isinstance(field.default, bool):
        return forms.BooleanField(widget=widgets.UnfoldBooleanSwitchWidget, initial=field.default, **options)
    if field.choices:
        choices = [(choice, choice) for choice in field.choices]
        return forms.ChoiceField(
            choices=choices, widget=widgets.UnfoldAdminSelectWidget, initial=field.default, **options
        )
    return forms.CharField(widget=widgets.UnfoldAdminTextInputWidget, initial=field.default or "", **options)


class _Form(forms.ModelForm[Bot]):
    by_superuser = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        bot = self.instance
        for field in bot.declared_fields:
            name, value = input_name(bot.platform, field.name), bot.values[field.name]
            if not field.secret:
                self.initial[name] = value
            elif value and name in self.fields:
                hint = _("Stored. Leave empty to keep it, or type - to remove it.")
                self.fields[name].widget.attrs["placeholder"] = hint

    def clean(self) -> dict[str, Any] | None:
        bot, platform = self.instance, self.cleaned_data.get("platform", "")
        if platform != bot.platform:
            bot.platform, bot.options, bot.secrets = platform, {}, {}
        before, given = bot.values, {}
        for field in bot.declared_fields:
            typed = self.cleaned_data.get(input_name(platform, field.name))
            try:
                if typed or not field.secret:
                    given[field.name] = clean_value(field, "" if field.secret and typed == REMOVE else typed)
            except ValidationError as error:
                self.add_error(None, error)
        moved = [
            f
            for f in bot.declared_fields
            if f.address and given.get(f.name, before[f.name]) != before[f.name]
        ]
        if moved:
            self._check_move(moved[0], before, given)
        bot.configure(given)
        return super().clean()

    def _check_move(self, address: Field, before: dict[str, Any], given: dict[str, Any]) -> None:
        """Whoever runs the server at that address would get the secrets, and could speak as any sender."""
        if not self.by_superuser:
            self.add_error(None, {address.name: _("Only a superuser can set this.")})
        for field in self.instance.declared_fields:
            if field.secret and before[field.name] and field.name not in given:
                self.add_error(None, {field.name: _("The address has changed, so enter this again.")})

    def add_error(self, field: str | None, error: Any) -> None:
        """The model names a setting as the apply file does."""
        if by_name := getattr(error, "error_dict", error if isinstance(error, dict) else None):
            own = {f.name: input_name(self.instance.platform, f.name) for f in self.instance.declared_fields}
            error = {own.get(name, name): problems for name, problems in by_name.items()}
        super().add_error(field, error)


BotForm = forms.models.ModelFormMetaclass(
    "BotForm",
    (_Form,),
    {input_name(p.id, field.name): _input(field) for p in PLATFORMS.values() for field in p.fields},
)
