from typing import Any

from django.template import Context, Engine


def render(name: str, **values: Any) -> str:
    """Fill in a template from templates/prompts. Nothing is escaped: a model reads it, not a browser."""
    template = Engine.get_default().get_template(f"prompts/{name}.md")
    return template.render(Context(values, autoescape=False, use_l10n=False)).strip()
