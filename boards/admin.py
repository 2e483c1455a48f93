from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.api.auth import caller
from agents.errors import Refused
from boards import access, reservations
from boards.models import Board, Status
from boards.ssh.target import UntrustedHostKey, in_words
from tools import runtime
from tools.admin.base import ABILITIES, ACTIVITY, ModelAdmin, ReadOnly, TestableAdmin
lazy from boards import fleet
lazy from boards.fleet import explain


class BoardForm(forms.ModelForm[Board]):
    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if not self.errors and not self.cleaned_data.get("password"):
            try:
                self.instance.check_kept_password()
            except forms.ValidationError as error:
                self.add_error(None, error)


def _visible(request: HttpRequest) -> list[int]:
    """Whoever may change boards could add their own group to any, and so sees them all."""
    person = caller(request)
    devices = (
        access.devices().values() if person.has_perm("boards.change_board") else access.usable(person.pk)
    )
    return [device.board.pk for device in devices]


def _probe(boards: list[Board]) -> list[OSError | None]:
    return runtime.wait_for(fleet.refresh([access.device_of(board) for board in boards]))


@admin.register(Board)
class BoardAdmin(TestableAdmin):
    menu, icon, menu_order = ABILITIES, "precision_manufacturing", 60
    form = BoardForm
    list_display = ["name", "address", "kind", "tags", "pinned"]
    list_select_related = ["status"]
    search_fields = ["name", "host", "tags"]
    autocomplete_fields = ["groups", "approvers"]
    fieldsets = [
        (None, {"fields": ["name", "host", "port", "user", "private_key", "password", "host_key", "tags"]}),
        (
            gettext_lazy("Who may do what"),
            {"fields": ["groups", "approvers", "protected_paths", "reserve_minutes"]},
        ),
        ("ROS 2", {"fields": ["ros_domain_id", "setup_script"]}),
        (gettext_lazy("Advanced"), {"fields": ["monitored", "jump", "folder"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Board]:
        return Board.objects.filter(pk__in=_visible(request))

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return super().formfield_for_foreignkey(
            db_field, request, queryset=self.get_queryset(request), **kwargs
        )

    @admin.display(description=gettext_lazy("address"))
    def address(self, board: Board) -> str:
        return f"{board.user}@{board.host}:{board.port}"

    @admin.display(description=gettext_lazy("type"), ordering="status__kind")
    def kind(self, board: Board) -> str:
        return board.status.kind if hasattr(board, "status") else ""

    @admin.display(description=gettext_lazy("host key pinned"), boolean=True)
    def pinned(self, board: Board) -> bool:
        return bool(board.host_key)

    def get_deleted_objects(self, boards: Any, request: HttpRequest) -> Any:
        # A board's status goes with it, though nobody may delete one by itself.
        listed, counts, _permissions, protected = super().get_deleted_objects(boards, request)
        return listed, counts, set(), protected

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.note_approvers()

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        board = context["original"]
        if request.method == "GET" and "pin" in request.GET and board and board.status.offered_host_key:
            context["adminform"].form.initial["host_key"] = board.status.offered_host_key
            messages.info(request, _("The key that the board showed is filled in below. Save to pin it."))
        return super().render_change_form(request, context, *args, **kwargs)

    def test_row(self, request: HttpRequest, board: Board) -> None:
        self._report(request, board, _probe([board])[0])

    @admin.action(description=gettext_lazy("Test"), permissions=["change"])
    def test_selected(self, request: HttpRequest, rows: Any) -> None:
        for board, error in zip(rows, _probe(list(rows)), strict=True):
            self._report(request, board, error)

    def _report(self, request: HttpRequest, board: Board, error: OSError | None) -> None:
        status = Status.objects.get(board=board)
        if isinstance(error, UntrustedHostKey) and status.offered_host_key:
            link = reverse("admin:boards_board_change", args=[board.pk]) + "?pin"
            words = explain(error), status.offered_host_key, link, _("Pin this key")
            html = '{} <code style="overflow-wrap: anywhere">{}</code> <a class="underline" href="{}">{}</a>'
            messages.warning(request, format_html(html, *words))
        elif error:
            messages.error(request, explain(error))
        else:
            names = {"board": board, "kind": status.kind, "script": status.setup_script or _("not found")}
            messages.success(
                request, _("%(board)s works. Type: %(kind)s. ROS 2 setup script: %(script)s.") % names
            )


@admin.register(Status)
class FleetAdmin(ReadOnly, ModelAdmin):
    menu, icon, menu_order = ACTIVITY, "monitor_heart", 45
    list_display = ["name", "reachable", "temperature", "disk", "load", "held_by", "age", "trouble"]
    list_display_links = None
    list_filter = ["reachable"]
    search_fields = ["board__name", "board__tags", "kind"]
    ordering = ["board__name"]
    fields = ["board", "reachable", "kind", "checked_at", "trouble"]
    actions = ["check_now", "release"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Status]:
        return Status.objects.filter(board__in=_visible(request)).select_related("board", "holder")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": _("Fleet")})

    @admin.display(description=gettext_lazy("board"), ordering="board__name")
    def name(self, status: Status) -> str:
        return format_html('<span class="whitespace-nowrap">{}</span>', status.board)

    @admin.display(description=gettext_lazy("checked"), ordering="checked_at")
    def age(self, status: Status) -> str | None:
        return (
            _("%(time)s ago") % {"time": timesince(status.checked_at, depth=1)} if status.checked_at else None
        )

    @admin.display(description=gettext_lazy("problem"))
    def trouble(self, status: Status) -> str:
        said = in_words(status.problem) if status.problem else ""
        return format_html('<span style="overflow-wrap: anywhere">{}</span>', said)

    @admin.display(description=gettext_lazy("reserved by"), ordering="holder__username")
    def held_by(self, status: Status) -> str | None:
        holder = reservations.holder_of(status)
        return holder.get_full_name() if holder else None

    @admin.action(description=gettext_lazy("Check now"), permissions=["view"])
    def check_now(self, request: HttpRequest, rows: QuerySet[Status]) -> None:
        _probe([status.board for status in rows])

    @admin.action(description=gettext_lazy("End the reservation"), permissions=["view"])
    def release(self, request: HttpRequest, rows: QuerySet[Status]) -> None:
        for status in rows:
            try:
                reservations.release(access.device_of(status.board), caller(request))
            except Refused as refusal:
                messages.error(request, str(refusal))
