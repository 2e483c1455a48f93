from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.admin import GroupAdmin as DjangoGroupAdmin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, Permission
from django.core.exceptions import PermissionDenied
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from agents.api.auth import caller
from agents.models import Person, Token
from agents.people import ROLES, grantable_groups
from tools.admin.base import PEOPLE, ModelAdmin, is_superuser

admin.site.unregister(Group)


@admin.register(Person)
class PersonAdmin(UserAdmin[Person], ModelAdmin):
    menu, icon, menu_order = PEOPLE, "person", 10
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, AdminPasswordChangeForm
    list_display = ["username", "name", "email", "is_active", "is_staff", "last_login"]
    search_fields = ["username", "name", "email"]
    actions = ["disable"]
    filter_horizontal = []
    autocomplete_fields = ["groups"]
    fieldsets = [
        (None, {"fields": ["username", "password", "name", "email", "time_zone", "language"]}),
        (_("Rights"), {"fields": ["is_active", "groups", "is_staff", "is_superuser"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "name", "usable_password", "password1", "password2", "groups"]})
    ]

    def get_readonly_fields(self, request: HttpRequest, obj: Person | None = None) -> list[str]:
        return (
            []
            if is_superuser(request)
            else ["is_staff", "is_superuser", *(["groups"] if obj and obj.is_staff else [])]
        )

    def has_change_permission(self, request: HttpRequest, obj: Person | None = None) -> bool:
        # Setting another admin's password would be a way to take their rights.
        outranks = is_superuser(request) or obj is None or not (obj.is_staff or obj.is_superuser)
        return outranks and super().has_change_permission(request, obj)

    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **kwargs: Any) -> Any:
        return super().formfield_for_manytomany(
            db_field, request, queryset=grantable_groups(caller(request)), **kwargs
        )

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        # Whoever sets a person's password can read their conversations.
        if not is_superuser(request):
            raise PermissionDenied
        return super().user_change_password(request, id, form_url)

    @admin.action(description=_("Disable everywhere"), permissions=["change"])
    def disable(self, request: HttpRequest, people: QuerySet[Person]) -> None:
        for person in people.filter(is_active=True):
            if person != request.user and self.has_change_permission(request, person):
                person.is_active = False
                person.save(update_fields=["is_active"])
                self.log_change(request, person, "disabled")
                messages.success(request, _("%(person)s is disabled.") % {"person": person})

    def has_delete_permission(self, request: HttpRequest, obj: Person | None = None) -> bool:
        return is_superuser(request) and obj != request.user

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Conversations cannot be deleted on their own here, but they do go with their person.
        _listing, counts, _permissions, protected = super().get_deleted_objects(objs, request)
        return [str(person) for person in objs], counts, set(), protected


def _permission_label(permission: Permission) -> str:
    """Django stores the names of permissions in English."""
    usual = {"add": _("Can add"), "change": _("Can change"), "delete": _("Can delete"), "view": _("Can view")}
    action = permission.codename.removesuffix(f"_{permission.content_type.model}")
    return f"{permission.content_type} | {usual.get(action) or _(permission.name)}"


@admin.register(Group)
class GroupAdmin(DjangoGroupAdmin, ModelAdmin):
    menu, icon, menu_order = PEOPLE, "group", 20

    def get_readonly_fields(self, request: HttpRequest, obj: Group | None = None) -> list[str]:
        return [] if is_superuser(request) else ["permissions"]

    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **kwargs: Any) -> Any:
        # The usual four permissions of a table with no page would grant nothing.
        pages = self.admin_site._registry.values()
        shown = [part.model._meta.model_name for page in pages for part in (page, *page.inlines)]
        usual = Q(codename__regex="^(add|change|delete|view)_") & Q(
            codename__endswith=F("content_type__model")
        )
        offered = Permission.objects.filter(ROLES["admin"], Q(content_type__model__in=shown) | ~usual)
        field: Any = super().formfield_for_manytomany(db_field, request, queryset=offered, **kwargs)
        field.label_from_instance = _permission_label
        return field


@admin.register(Token)
class TokenAdmin(ModelAdmin):
    menu, icon, menu_order = PEOPLE, "key", 30
    list_display = ["person", "name", "ending", "created_at"]
    list_select_related = ["person"]
    search_fields = ["person__username", "name"]
    autocomplete_fields = ["person"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        tokens = Token.objects.all()
        return tokens if is_superuser(request) else tokens.filter(person=request.user.pk)

    def get_readonly_fields(self, request: HttpRequest, obj: Token | None = None) -> list[str]:
        # A token acts as its person, so only a superuser makes one for someone else.
        return ["person", "ending"] if obj else [] if is_superuser(request) else ["person"]

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        if change:
            obj.save()
        else:
            obj.person_id = obj.person_id or caller(request).pk
            request.META["mozi.token"] = obj.issue()

    def response_add(
        self, request: HttpRequest, obj: Token, post_url_continue: str | None = None
    ) -> HttpResponse:
        # A page of its own: a message would carry the token through a cookie.
        messages.success(request, _("Copy the token now. It cannot be shown again."))
        context = {**self.admin_site.each_context(request), "title": obj, "token": request.META["mozi.token"]}
        return TemplateResponse(request, "admin/token.html", context)
