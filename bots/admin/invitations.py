"""Inviting one person, or a whole list of them."""

import base64
from dataclasses import astuple
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.core import signing
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext
from unfold import widgets
from unfold.decorators import action

from agents.api.auth import caller
from agents.errors import Refused
from agents.models import Person
from agents.people import grantable_groups
from bots.models import Invitation
from bots.signin import invitations, roster, sheet
from bots.signin.views import absolute
from tools.admin.base import PEOPLE, ModelAdmin
from tools.spreadsheet import csv_response

_SALT = "mozi.roster"


class InviteForm(forms.Form):
    username = forms.CharField(
        label=gettext_lazy("Username"),
        max_length=150,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text=gettext_lazy("A superuser may also name someone who has an account, to let them back in."),
    )
    name = forms.CharField(
        label=gettext_lazy("Name"), max_length=150, required=False, widget=widgets.UnfoldAdminTextInputWidget
    )
    groups = forms.ModelMultipleChoiceField(
        Group.objects.none(),
        label=gettext_lazy("Groups"),
        required=False,
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    )


class UploadForm(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("CSV file or Excel workbook"),
        widget=widgets.UnfoldAdminFileFieldWidget,
        help_text=gettext_lazy(
            "Columns: username, and any of name, email, groups, department, time zone and language. "
            "Chinese headers work too."
        ),
    )


@admin.register(Invitation)
class InvitationAdmin(ModelAdmin):
    menu, icon, menu_order = PEOPLE, "mail", 12
    list_display = ["person", "invited_by", "expires_at"]
    list_display_links = None
    list_select_related = ["person", "invited_by"]
    search_fields = ["person__username", "person__name"]
    actions = ["renew"]
    actions_list = ["upload"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("agents.add_person")

    has_add_permission = has_delete_permission = has_view_permission

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def _page(self, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
        common = {**self.admin_site.each_context(request), "title": title, "opts": self.opts}
        return TemplateResponse(request, f"signin/{template}.html", common | context)

    def _links(self, request: HttpRequest, paths: dict[Person, str]) -> HttpResponse:
        """A page of their own: a message would carry the links through a cookie."""
        rows = [(p.username, p.name, p.email, absolute(request, link)) for p, link in paths.items()]
        table = csv_response(
            "", [(_("username"), pgettext("of a person", "name"), _("email"), _("link")), *rows]
        ).content
        download, days = base64.b64encode(table).decode(), invitations.LIFETIME.days
        return self._page(request, "admin_links", _("Invitations"), rows=rows, download=download, days=days)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form: Any = InviteForm(request.POST or None)
        form.fields["groups"].queryset = grantable_groups(caller(request)).order_by("name")
        if form.is_valid():
            try:
                return self._links(request, invitations.invite(caller(request), **form.cleaned_data))
            except Refused as refusal:
                form.add_error("username", str(refusal))
        return self._page(request, "admin_form", _("Invite someone"), form=form, button=_("Make the link"))

    @admin.action(description=gettext_lazy("Make new links"), permissions=["add"])
    def renew(self, request: HttpRequest, chosen: QuerySet[Invitation]) -> HttpResponse | None:
        people = [invitation.person for invitation in chosen]
        if refused := [
            person.username for person in people if not invitations.may_renew(caller(request), person)
        ]:
            messages.error(request, _("You may not make a link for: %s.") % ", ".join(refused))
            return None
        with transaction.atomic():
            return self._links(
                request, dict(zip(people, invitations.issue(people, caller(request)), strict=True))
            )

    @action(description=gettext_lazy("Add people from a file"), url_path="upload", permissions=["add"])  # type: ignore[untyped-decorator]
    def upload(self, request: HttpRequest) -> HttpResponse:
        form = UploadForm(request.POST or None, request.FILES or None)
        try:
            if "rows" in request.POST:
                form = UploadForm()
                return self._confirm(request)
            if form.is_valid():
                return self._preview(
                    request, roster.read(form.cleaned_data["file"].read(sheet.MAX_BYTES + 1))
                )
        except Refused as refusal:
            messages.error(request, str(refusal))
        return self._page(request, "admin_form", _("Add people from a file"), form=form, button=_("Preview"))

    def _preview(self, request: HttpRequest, read: sheet.Sheet) -> HttpResponse:
        plan = roster.Plan(read.rows, caller(request))
        return self._page(
            request,
            "admin_preview",
            _("Add people from a file"),
            plan=plan,
            lines=[line for line in plan.lines if line.problems] or plan.lines,
            ignored=read.ignored,
            rows=signing.dumps([astuple(row) for row in read.rows], salt=_SALT, compress=True),
        )

    def _confirm(self, request: HttpRequest) -> HttpResponse:
        try:
            rows = [sheet.Row(*row) for row in signing.loads(request.POST["rows"], salt=_SALT)]
        except signing.BadSignature:
            raise Refused(_("Upload the file again.")) from None
        plan, links = roster.carry_out(rows, caller(request), invite="invite" in request.POST)
        messages.success(request, plan.summary)
        return self._links(request, links) if links else redirect("admin:agents_person_changelist")
