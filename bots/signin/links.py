"""The page on which a person links and unlinks their platform accounts."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from agents.api.auth import caller
from agents.errors import Refused
from bots.models import LinkCode
from bots.people import codes, linking
from bots.signin import accounts


@never_cache
def page(request: HttpRequest) -> HttpResponse:
    person, action, code = caller(request), request.POST.get("do"), ""
    if action == "code":
        code = codes.issue(person)
    elif action:
        try:
            _change(request, action, request.POST.get("id", ""))
        except Refused as refusal:
            messages.error(request, str(refusal))
        return redirect("links")
    context = {
        "code": code,
        "minutes": codes.LIFETIME.seconds // 60,
        "offer": codes.offered_to(person),
        "identities": person.identities.order_by("platform", "pk"),
    }
    return render(request, "bots/links.html", context)


def _change(request: HttpRequest, action: str, chosen: str) -> None:
    person = caller(request)
    if action == "unlink":
        for identity in person.identities.all():
            if str(identity.pk) == chosen:
                accounts.check_other_way_in(person, identity)
                linking.unlink(identity)
                messages.success(request, _("Unlinked."))
        return
    if action == "confirm":
        if not (contact := codes.offered_to(person)) or str(contact.pk) != chosen:
            raise Refused(_("That code has expired. Get a new one."))
        linking.link(contact.identity, person)
        linking.announce(contact, person)
        messages.success(request, _("Linked."))
    LinkCode.objects.filter(person=person).delete()


@never_cache
def offer(request: HttpRequest) -> HttpResponse:
    contact = codes.offered_to(caller(request))
    return (
        render(request, "bots/link_offer.html", {"offer": contact}) if contact else HttpResponse(status=204)
    )
