from django import template
from django.db.models import QuerySet

from bots.models import SignInMethod

register = template.Library()


@register.simple_tag
def sign_in_methods() -> QuerySet[SignInMethod]:
    return SignInMethod.objects.filter(enabled=True).defer("client_secret").order_by("pk")
