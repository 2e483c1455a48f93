from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.translation import gettext as _

from tools import runtime
from tools.admin.base import ABILITIES, ModelAdmin, TestableAdmin
from tools.builtin.web import ask_service
from tools.models.web import AllowedAddress, SearchService


@admin.register(AllowedAddress)
class AllowedAddressAdmin(ModelAdmin):
    menu, icon = ABILITIES, "lan"
    list_display = ["address", "port", "note"]
    search_fields = ["address", "note"]


@admin.register(SearchService)
class SearchServiceAdmin(TestableAdmin):
    menu, icon = ABILITIES, "travel_explore"
    list_display = ["name", "kind", "order", "enabled"]

    def test_row(self, request: HttpRequest, row: SearchService) -> None:
        try:
            results = runtime.wait_for(ask_service(row, "weather", 3))
        except (OSError, ValueError) as error:
            messages.error(request, f"{row}: {error}")
        else:
            report = messages.success if results else messages.warning
            report(
                request, _("%(name)s answered. Results: %(count)d.") % {"name": row, "count": len(results)}
            )
