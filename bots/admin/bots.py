from django.contrib import admin

from bots.models import Bot
from tools.admin.base import AGENTS, ModelAdmin


@admin.register(Bot)
class BotAdmin(ModelAdmin):
    menu, icon, menu_order = AGENTS, "forum", 20
    list_display = ["name", "platform", "agent", "enabled"]
    list_select_related = ["agent"]
    search_fields = ["name"]
    fields = ["name", "agent", "enabled"]
