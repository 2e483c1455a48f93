"""The web tools' sections of the apply file."""

from tools.apply import Entry, Section
from tools.models.web import AllowedAddress, SearchService


class AllowedAddresses(Section[AllowedAddress]):
    name = "allowed_addresses"
    model = AllowedAddress
    key = "address"
    fields = ("port", "note")

    def find(self, entry: Entry) -> AllowedAddress:
        """One host may be listed with several ports."""
        address, port = super().find(entry).address, str(entry.get("port") or "")
        same = (row for row in self.rows().filter(address=address) if str(row.port or "") == port)
        return next(same, AllowedAddress(address=address))


class SearchServices(Section[SearchService]):
    name = "search_services"
    model = SearchService
    fields = ("kind", "api_key", "base_url", "order", "enabled")

    def assign(self, row: SearchService, entry: Entry) -> None:
        super().assign(row, entry)
        row.kind = row.kind or row.name.lower()
