"""Explains the company's own terms."""

from pydantic import BaseModel, Field

from mozi_site.plugin import Command, Context, Invocation, Risk, ToolError, hook, tool


class Settings(BaseModel):
    terms: dict[str, str] = Field(
        description='Each term and its meaning, as in {"EVT": "the first prototype"}.'
    )


settings = Settings(terms={})  # Mozi replaces this with what the admin entered


@tool(risk=Risk.LOW, read_only=True)
async def define_term(context: Context, term: str) -> str:
    """Look up what a term or an abbreviation means at this company."""
    meanings = {known.casefold(): meaning for known, meaning in settings.terms.items()}
    if (meaning := meanings.get(term.strip().casefold())) is None:
        raise ToolError(f"The glossary has no {term}. It has: {', '.join(settings.terms)}.")
    return meaning


def list_terms(call: Invocation) -> str:
    return "\n".join(f"- **{term}**: {meaning}" for term, meaning in sorted(settings.terms.items()))


glossary = Command("glossary", "List the company's terms", list_terms)


@hook
def prompt_sections() -> list[str]:
    return ["Look up unfamiliar abbreviations with define_term before you guess."]
