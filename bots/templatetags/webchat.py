from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from agents.models import Person
from tools.hooks import collect

register = template.Library()


@register.simple_tag
def personal_links(person: Person) -> list[tuple[str, str]]:
    return collect("personal_links", person=person)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)
