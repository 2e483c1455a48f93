"""What the admin classes of every app share."""

from abc import abstractmethod
from typing import Any

from django.contrib.admin import action as django_action
from django.db import transaction
from django.dispatch import Signal
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from unfold import admin
from unfold.decorators import action
from unfold.widgets import TEXTAREA_CLASSES

from tools.secrets import SecretField, SecretInput

AGENTS, ABILITIES, PEOPLE, ACTIVITY = MENUS = (_("Agents"), _("Abilities"), _("People"), _("Activity"))

admin_changed = Signal()  # for the audit log: request, action, row, and the names of the changed fields


class ModelAdmin(admin.ModelAdmin):
    menu: StrOrPromise = ""  # one of MENUS; empty keeps the model out of the sidebar
    icon = "circle"  # a Material Symbols name
    menu_order = 50
    show_full_result_count = False
    warn_unsaved_form = True

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        admin_changed.send(self, request=request, action="added", row=obj, message=message)
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        admin_changed.send(self, request=request, action="changed", row=obj, message=message)
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            admin_changed.send(self, request=request, action="deleted", row=row, message=[])
        return super().log_deletions(request, queryset)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, SecretField):
            kwargs["widget"] = SecretInput({"class": " ".join(TEXTAREA_CLASSES)})
        return super().formfield_for_dbfield(db_field, request, **kwargs)


class TestableAdmin(ModelAdmin):
    """Adds "Save and test" to the form and "Test" to the list. Both call test_row(), outside any transaction."""

    actions = ["test_selected"]
    actions_submit_line = ["save_and_test"]

    @abstractmethod
    def test_row(self, request: HttpRequest, row: Any) -> None:
        """Try the service behind this row, and report through django.contrib.messages."""

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        buttons = {"actions_submit_line": [self.get_unfold_action("save_and_test")]}  # Unfold omits them here
        return super().add_view(request, form_url, {**(extra_context or {}), **buttons})

    @action(description=_("Save and test"), permissions=["change"])  # type: ignore[untyped-decorator]
    def save_and_test(self, request: HttpRequest, row: Any) -> None:
        request.POST = request.POST.copy()  # type: ignore[assignment]
        request.POST["_continue"] = "1"  # type: ignore[misc]
        transaction.on_commit(lambda: self.test_row(request, row))

    @django_action(description=_("Test"), permissions=["change"])
    def test_selected(self, request: HttpRequest, rows: Any) -> None:
        for row in rows:
            self.test_row(request, row)


class ReadOnly:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def is_superuser(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))
