from typing import Any

from django.contrib import admin, messages
from django.db.models import Max
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agents.models import Budget
from agents.usage import budgets
from tools.admin.base import PEOPLE, ModelAdmin


@admin.register(Budget)
class BudgetAdmin(ModelAdmin):
    menu, icon, menu_order = PEOPLE, "savings", 40
    list_display = ["__str__", "spent"]
    list_select_related = ["person", "group", "agent"]
    autocomplete_fields = ["person", "group", "agent"]

    @admin.display(description=_("spent in this period"))
    def spent(self, budget: Budget) -> str:
        if not budget.each_person:
            return f"{budgets.tally(budget, 0).spent:.2f}"
        most = budget.tallies.filter(start=budget.start).aggregate(most=Max("spent"))["most"] or 0
        return _("%(amount).2f by the person who spent most") % {"amount": most}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method == "GET" and (warning := budgets.warning()):
            messages.warning(request, warning)
        return super().changelist_view(request, extra_context)
