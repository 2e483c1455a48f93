"""What follows from changes to people: roles, being disabled, and the record of sign-ins and admin changes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.db import models, transaction
from django.db.models import Q
from django.db.models.signals import m2m_changed, post_save
from django.dispatch import receiver
from django.http import HttpRequest

from agents.gate import audit
from agents.models import Person, Turn
from agents.turns import lifecycle
from tools.admin.base import admin_changed
from tools.text import storable

_VIEW = Q(codename__startswith="view_")
_RECORDS = Q(content_type__model__in=["auditevent", "approval", "modelcall"])
_AGENTS = Q(content_type__model__in=["agent", "fallback", "toolrule", "bot", "skill"])
_MODELS = Q(content_type__model__in=["provider", "chatmodel"])
# What people said, and what is remembered of them. No role has these: a superuser grants them one by one.
_PRIVATE = Q(content_type__model__in=["conversation", "message", "turn", "attachment"]) | Q(
    codename__contains="others"
)
ROLES = {
    "member": Q(pk=None),
    "agent manager": _AGENTS
    | (_VIEW & (_MODELS | Q(content_type__model__in=["group", "person", "modelcall"]))),
    "auditor": _VIEW
    & (_RECORDS | _AGENTS | _MODELS | Q(content_type__model__in=["person", "group", "budget"])),
    "admin": ~Q(
        content_type__app_label__in=["admin", "axes", "contenttypes", "django_celery_beat", "sessions"]
    ),
}


def create_roles() -> None:
    """Only in an installation that has none, so that an admin can rename, change or delete them."""
    if not Group.objects.filter(permissions__isnull=False).exists():
        for name, granted in ROLES.items():
            group, created = Group.objects.get_or_create(name=name)
            if created:
                group.permissions.set(Permission.objects.filter(granted).exclude(_PRIVATE))


def grantable_groups(granter: Person) -> models.QuerySet[Group]:
    """Nobody can hand out a permission that they lack."""
    if granter.is_superuser:
        return Group.objects.all()
    own = Permission.objects.filter(Q(group__user=granter) | Q(user=granter))
    return Group.objects.exclude(permissions__in=Permission.objects.exclude(pk__in=own))


@receiver(m2m_changed, sender=Person.groups.through)
def _open_the_admin_to_roles(
    instance: Any, action: str, reverse: bool, pk_set: Iterable[int] | None, **_kwargs: Any
) -> None:
    if action not in ("post_add", "post_remove") or not pk_set:
        return
    people, groups = (pk_set, [instance.pk]) if reverse else ([instance.pk], pk_set)
    if Permission.objects.filter(group__in=groups).exists():
        for person in Person.objects.filter(pk__in=people, is_superuser=False):
            Person.objects.filter(pk=person.pk).update(is_staff=bool(person.get_all_permissions()))


@receiver(post_save, sender=Person)
def _stop_a_disabled_persons_turns(instance: Person, created: bool, **_kwargs: Any) -> None:
    if not (created or instance.is_active):
        for turn in Turn.objects.filter(active=True, conversation__person=instance):
            transaction.on_commit(partial(lifecycle.stop, turn.conversation_id), robust=True)


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, user: Person, **_kwargs: Any) -> None:
    audit.record("signed in", user, request.META.get("REMOTE_ADDR", ""))


@receiver(user_login_failed)
def _sign_in_failed(credentials: dict[str, Any], request: HttpRequest | None = None, **_kwargs: Any) -> None:
    # A name that is nobody's is not recorded: it is often a password typed in the wrong field.
    person = Person.objects.filter(username=storable(str(credentials.get("username")))).first()
    if not getattr(request, "axes_locked_out", False):
        audit.record("sign-in failed", person, request.META.get("REMOTE_ADDR", "") if request else "")


@receiver(admin_changed)
def _changed_in_the_admin(
    request: HttpRequest, action: str, row: models.Model, message: Any, **_kwargs: Any
) -> None:
    person = request.user if isinstance(request.user, Person) else None
    audit.record(
        action,
        person,
        f"{row._meta.model_name} {row.pk}",
        name=getattr(row, "username", None) or getattr(row, "name", ""),
        changes=message,
    )
