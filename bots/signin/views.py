import logging
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm
from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from agents.errors import Refused
from agents.gate import audit
from agents.models import Person, Token
from bots.models import SignInMethod
from bots.signin import accounts, invitations
from bots.signin.attempt import Attempt, Member
from bots.signin.providers import provider_of

log = logging.getLogger(__name__)
COOKIE, COOKIE_PATH, ATTEMPT_SECONDS = "mozi_signin", "/signin/", 600


def absolute(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def redirect_uri(request: HttpRequest, method: SignInMethod) -> str:
    return absolute(request, reverse("signin-callback", args=[method.name]))


def _refusal(request: HttpRequest, refusal: Refused) -> HttpResponse:
    # A proxy would put its own page in the place of a 502.
    return render(request, "signin/refused.html", {"reason": refusal}, status=min(refusal.status, 424))


def _log_in(request: HttpRequest, person: Person) -> None:
    login(request, person, "django.contrib.auth.backends.ModelBackend")


@login_not_required
@require_POST
def start(request: HttpRequest, name: str) -> HttpResponse:
    method = get_object_or_404(SignInMethod, name=name, enabled=True)
    onward, token = request.POST.get("next", ""), request.POST.get("invitation")
    if len(onward) > 1000 or not url_has_allowed_host_and_scheme(onward, allowed_hosts=None):
        onward = reverse("webchat")
    attempt = Attempt(
        method.pk,
        redirect_uri(request, method),
        onward,
        invitation=Token.digest_of(token) if token else "",
        person_id=request.user.pk if "link" in request.POST else None,
    )
    try:
        response = HttpResponseRedirect(provider_of(method).login_url(attempt))
    except Refused as refusal:
        return _refusal(request, refusal)
    response.set_cookie(
        COOKIE,
        signing.dumps(asdict(attempt), salt=COOKIE),
        ATTEMPT_SECONDS,
        path=COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def _attempt_of(request: HttpRequest, method: SignInMethod) -> Attempt | None:
    try:
        attempt = Attempt(
            **signing.loads(request.COOKIES.get(COOKIE, ""), salt=COOKIE, max_age=ATTEMPT_SECONDS)
        )
    except signing.BadSignature:
        return None
    is_ours = attempt.method_id == method.pk and attempt.person_id in (None, request.user.pk)
    return attempt if is_ours and constant_time_compare(attempt.state, request.GET.get("state", "")) else None


@login_not_required
@require_GET
@never_cache
def callback(request: HttpRequest, name: str) -> HttpResponse:
    method = get_object_or_404(SignInMethod, name=name, enabled=True)
    if not (attempt := _attempt_of(request, method)):
        return _refusal(request, Refused(_("This sign-in has expired, or began in another browser.")))
    try:
        _finish(request, method, attempt)
        response: HttpResponse = HttpResponseRedirect(attempt.next)
    except Refused as refusal:
        log.warning("A sign-in with %s failed: %r", method, str(refusal))
        response = _refusal(request, refusal)
    response.delete_cookie(COOKIE, COOKIE_PATH)
    return response


def _finish(request: HttpRequest, method: SignInMethod, attempt: Attempt) -> None:
    if not (code := request.GET.get("code") or request.GET.get("authCode")):  # the second is DingTalk's
        raise Refused(_("The sign-in was cancelled."))
    member = provider_of(method).identify(attempt, code)
    try:
        _admit(request, method, attempt, member)
    except Refused as refusal:
        address = request.META.get("REMOTE_ADDR", "")
        audit.record("sign-in failed", None, address, method=method.name, id=member.id, reason=str(refusal))
        raise


def _admit(request: HttpRequest, method: SignInMethod, attempt: Attempt, member: Member) -> None:
    if attempt.person_id:
        accounts.attach(member, Person.objects.get(pk=attempt.person_id))
        messages.success(request, _("You can now sign in with %(service)s.") % {"service": method.title})
    elif attempt.invitation:
        _log_in(request, accounts.accept_invitation(member, attempt.invitation))
    else:
        _log_in(request, accounts.sign_in(method, member))


class PasswordForm(SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = _(
            "At least 8 characters. Not a common one, nor only digits."
        )
        self.fields["new_password2"].help_text = ""


@login_not_required
@never_cache
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link spends nothing: chat apps fetch links to preview them."""
    digest = Token.digest_of(token)
    try:
        person = invitations.find(digest).person
        form = PasswordForm(person, request.POST or None)
        if not form.is_valid():
            return render(
                request, "signin/invitation.html", {"form": form, "invited": person, "token": token}
            )
        form.save(commit=False)  # hashing is slow, so it stays outside the transaction
        with transaction.atomic():
            invitations.spend(digest)
            person.save(update_fields=["password"])
    except Refused as refusal:
        return _refusal(request, refusal)
    _log_in(request, person)
    return HttpResponseRedirect(reverse("webchat"))
