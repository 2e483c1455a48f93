"""The admin's sidebar, made from what each ModelAdmin says about itself."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from tools.admin.base import MENUS, ModelAdmin


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    pages = [page for page in admin.site._registry.values() if isinstance(page, ModelAdmin)]
    pages = sorted(
        (page for page in pages if page.has_view_permission(request)), key=lambda page: page.menu_order
    )
    groups = [
        {"title": menu, "items": [_item(page) for page in pages if page.menu is menu]} for menu in MENUS
    ]
    pinned = [
        {"title": _("Console"), "icon": "monitoring", "link": reverse("console")},
        {"title": _("WebChat"), "icon": "chat_bubble", "link": reverse("webchat"), "active": False},
    ]
    return [{"items": pinned}] + [group for group in groups if group["items"]]


def _item(page: ModelAdmin) -> dict[str, str]:
    title = str(page.opts.verbose_name_plural)
    link = reverse(f"admin:{page.opts.app_label}_{page.opts.model_name}_changelist")
    return {"title": title[:1].upper() + title[1:], "icon": page.icon, "link": link}
