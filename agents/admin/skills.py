from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin import action as django_action
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold import widgets
from unfold.decorators import action

from agents.api.auth import caller
from agents.errors import Refused
from agents.models import Agent, Skill, SkillProposal
from agents.models.skill import slug
from agents.skills import bundles, catalog, clawhub, git, listing, store
from tools import runtime
from tools.admin.base import ABILITIES, ModelAdmin, is_superuser


class InstallForm(forms.Form):
    archive = forms.FileField(
        label=gettext_lazy("Zip file"), required=False, widget=widgets.UnfoldAdminFileFieldWidget
    )
    repository = forms.CharField(
        label=gettext_lazy("Git URL"),
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text=gettext_lazy("For one branch or folder, add #branch or #branch:folder."),
    )
    reference = forms.CharField(
        label=gettext_lazy("ClawHub skill"),
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text=gettext_lazy("As owner/name. You can search below."),
    )
    replace = forms.BooleanField(
        label=gettext_lazy("Replace skills of the same name"),
        required=False,
        widget=widgets.UnfoldBooleanSwitchWidget,
    )

    def fetch(self) -> tuple[list[bundles.Bundle], str]:
        archive, repository, reference = map(self.cleaned_data.get, ("archive", "repository", "reference"))
        if sum(map(bool, (archive, repository, reference))) != 1:
            raise Refused(_("Give exactly one source."))
        if archive:
            data = archive.read(bundles.MAX_ARCHIVE_BYTES + 1)
            return bundles.unpack(data, archive.name.rpartition(".")[0] or archive.name), archive.name
        if repository:
            return git.fetch(repository), git.without_password(repository)
        return [runtime.wait_for(clawhub.download(str(reference)))], f"clawhub:{reference}"


def _report(skill: Skill) -> listing.Report:
    return listing.reports([catalog.of_row(skill)], list(Agent.objects.all()))[0]


@admin.register(Skill)
class SkillAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "school", 20
    list_display = ["name", "summary", "status", "source"]
    list_after_template = "admin/skills/folders.html"
    search_fields = ["name", "description"]
    ordering = ["key"]
    actions_list = ["install"]

    def get_fields(self, request: HttpRequest, obj: Skill | None = None) -> list[str]:
        return [
            "name",
            "description",
            "instructions",
            "always",
            "enabled",
            *self.get_readonly_fields(request, obj),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Skill | None = None) -> list[str]:
        return ["status", "source", "file_list"] if obj else []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        return [str(skill) for skill in objs], {}, set(), []

    @admin.display(description=gettext_lazy("description"))
    def summary(self, skill: Skill) -> str:
        return catalog.of_row(skill).manifest.description[:160]

    @admin.display(description=gettext_lazy("status"))
    def status(self, skill: Skill) -> str:
        report = _report(skill)
        return " ".join([*(report.reasons or [_("Ready.")]), *report.warnings])

    @admin.display(description=gettext_lazy("files"))
    def file_list(self, skill: Skill) -> str:
        return "\n".join(skill.files.order_by("path").values_list("path", flat=True)) or "-"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        skills = listing.current()
        found = listing.search(skills.values(), q) if (q := request.GET.get("q")) else listing.by_name(skills)
        in_folders = listing.reports(
            (skill for skill in found if not skill.row_id), list(Agent.objects.all())
        )
        return super().changelist_view(request, {"in_folders": in_folders})

    @action(description=gettext_lazy("Install"), permissions=["add", "change"], icon="download")  # type: ignore[untyped-decorator]
    def install(self, request: HttpRequest) -> HttpResponse:
        form = InstallForm(request.POST, request.FILES) if request.method == "POST" else InstallForm()
        if not is_superuser(request):  # git runs on the host, with the server's keys
            del form.fields["repository"]
        query, results = request.GET.get("q", "").strip(), []
        try:
            if form.is_valid():
                for line in store.install(
                    *form.fetch(), caller(request), replace=form.cleaned_data["replace"]
                ):
                    messages.success(request, line)
                return redirect("admin:agents_skill_changelist")
            if query:
                results = runtime.wait_for(clawhub.search(query))
        except Refused as refusal:
            messages.error(request, str(refusal))
        context = {
            "title": _("Install skills"),
            "opts": self.opts,
            "form": form,
            "query": query,
            "results": results,
        }
        return TemplateResponse(
            request, "admin/skills/install.html", self.admin_site.each_context(request) | context
        )


@admin.register(SkillProposal)
class SkillProposalAdmin(ModelAdmin):
    menu, icon, menu_order = ABILITIES, "rate_review", 21
    list_display = ["name", "description", "proposer", "state", "created_at"]
    list_filter = ["state"]
    list_select_related = ["proposer"]
    readonly_fields = ["proposer", "state", "replaces"]
    exclude = ["created_at"]
    actions = ["reject"]
    actions_submit_line = ["approve"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_publish_permission(self, request: HttpRequest, proposal_id: Any = None) -> bool:
        return caller(request).has_perms(["agents.add_skill", "agents.change_skill"])

    @admin.display(description=gettext_lazy("replaces"))
    def replaces(self, proposal: SkillProposal) -> str:
        old = catalog.shared().get(slug(proposal.name))
        return f"{old.name} ({old.origin})" if old and proposal.state == SkillProposal.State.PENDING else "-"

    @action(description=gettext_lazy("Save and approve"), permissions=["publish"])  # type: ignore[untyped-decorator]
    def approve(self, request: HttpRequest, proposal: SkillProposal) -> None:
        if store.review(proposal, caller(request), approve=True):
            messages.success(request, _("“%(name)s” is now a skill for everyone.") % {"name": proposal.name})
        else:
            messages.warning(request, _("It was decided already."))

    @django_action(description=gettext_lazy("Reject"), permissions=["change"])
    def reject(self, request: HttpRequest, proposals: Any) -> None:
        for proposal in proposals:
            store.review(proposal, caller(request), approve=False)
