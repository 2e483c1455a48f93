"""Tools that read the web."""

import html
import re
from typing import Any
from urllib.parse import quote

import orjson
from django.conf import settings

from tools.base import Assessment, Context, Output, OutputFile, Risk, ToolError, tool
from tools.builtin.errors import explained
from tools.documents import images, web_page
from tools.models.web import SearchService, search_services
from tools.net import search
from tools.net.client import Fetched, fetch
from tools.net.guard import NetworkError
from tools.runtime import db
from tools.sandbox.isolated import isolated


async def _assess_url(context: Context, url: str, **_: Any) -> Assessment:
    # A URL that the model wrote itself could carry the conversation away.
    return Assessment(Risk.LOW if context.was_shown(url) else Risk.MEDIUM, read_only=True)


async def _get(url: str) -> Fetched:
    page = await fetch(url if "://" in url else f"https://{url}")
    if page.status >= 400:
        raise ToolError(f"The site answered with HTTP {page.status}.")
    return page


@tool(read_only=True, everyday=True, gives_links=True, assess=_assess_url)
@explained
async def web_fetch(context: Context, url: str, offset: int = 1, column: int = 0) -> Output | str:
    """Read a web page or online document as Markdown, from line `offset`."""
    page = await _get(url)
    if images.is_image(page.body):
        picture, extension = await isolated(images.for_model, page.body)
        return Output("The address is an image.", [OutputFile(f"image.{extension}", picture)])
    return await isolated(
        web_page.read_page,
        page.body,
        page.content_type,
        page.charset,
        page.url,
        max(offset, 1),
        max(column, 0),
    )


@tool(risk=Risk.LOW, read_only=True, everyday=True, gives_links=True)
async def web_search(context: Context, query: str, count: int = 5) -> str:
    """Search the web."""
    if not query.strip():
        raise ToolError("The query is empty.")
    count, failures = min(max(count, 1), 20), []
    for service in await db(search_services):
        try:
            results = await ask_service(service, query, count)
        except (OSError, ValueError) as error:
            failures.append(f"{service.name}: {str(error).rstrip('.')}.")
            continue
        found = (f"{_plain(r.title, 200)}\n{r.url[:2000]}\n{_plain(r.summary, 800)}" for r in results[:count])
        return "\n\n".join(found) or "Nothing found."
    if failures:
        raise ToolError(f"The search failed. {' '.join(failures)}")
    raise ToolError("Web search is not set up. An admin can add a service under Search services.")


async def ask_service(service: SearchService, query: str, count: int) -> list[search.Result]:
    if service.kind == search.KEYLESS:
        return await isolated(search.search_keyless, query, count, seconds=30)
    engine = search.ENGINES[service.kind]
    request = engine.request(query, count, service.api_key)
    url = (service.base_url or engine.address).rstrip("/") + request.path
    answer = await fetch(url, headers=request.headers, json=request.json, seconds=20, trusted=True)
    if answer.status != 200:
        refused = "check its key" if engine.needs_key else "enable the json format in its settings"
        hint = {401: refused, 403: refused, 429: "its rate or quota is used up"}.get(answer.status)
        raise NetworkError(f"HTTP {answer.status}{f'; {hint}' if hint else ''}")
    return search.results_in(engine, orjson.loads(answer.body))


def _plain(text: str, length: int) -> str:
    unmarked = re.sub(r"</?(?:strong|em|b)>", "", text[: 2 * length])
    return " ".join(html.unescape(unmarked).split())[:length]


@tool(risk=Risk.LOW, read_only=True)
@explained
async def weather(context: Context, location: str) -> str:
    """The weather now and for three days, for a city or place in any language."""
    if not (place := location.strip(" ./")):
        raise ToolError("Name a place.")
    address = f"{settings.WEATHER_URL.rstrip('/')}/{quote(place[:100], safe='')}?format=j1"
    answer = await fetch(address, trusted=True)
    if answer.status != 200:
        cause = "does not know that place" if answer.status == 404 else f"answered with HTTP {answer.status}"
        raise ToolError(f"The weather service {cause}.")
    try:
        return _forecast(orjson.loads(answer.body))
    except ValueError, LookupError, TypeError:
        raise ToolError("The weather service gave no forecast. Try again later.") from None


def _forecast(report: dict[str, Any]) -> str:
    now = report["current_condition"][0]
    lines = [
        ", ".join(area[part][0]["value"] for part in ("areaName", "region", "country"))
        for area in report.get("nearest_area", ())
    ]
    lines.append(
        f"Now: {now['weatherDesc'][0]['value'].strip()}, {now['temp_C']}°C (feels like {now['FeelsLikeC']}°C), "
        f"humidity {now['humidity']}%, wind {now['winddir16Point']} {now['windspeedKmph']} km/h"
    )
    for day in report["weather"]:
        hours = day["hourly"]
        midday = hours[len(hours) // 2]["weatherDesc"][0]["value"].strip()
        rain = max(int(hour["chanceofrain"]) for hour in hours)
        lines.append(f"{day['date']}: {midday}, {day['mintempC']} to {day['maxtempC']}°C, rain {rain}%")
    return "\n".join(lines)


def _is_url(image: str) -> bool:
    return image.lower().startswith(("http://", "https://"))


async def _assess_image(context: Context, image: str, **_: Any) -> Assessment:
    return await _assess_url(context, image) if _is_url(image) else Assessment(Risk.LOW, read_only=True)


@tool(read_only=True, assess=_assess_image)
@explained
async def image_analyze(context: Context, image: str, question: str = "Describe this image.") -> str:
    """Have a vision model answer a question about an image: a workspace path or a URL."""
    data = (await _get(image)).body if _is_url(image) else await (await context.workspace()).read(image)
    picture, _ = await isolated(images.for_model, data)
    return await context.ask_model(question, [picture])
