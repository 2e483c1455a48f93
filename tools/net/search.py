"""The web search services: how each is asked, and where its results are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

lazy from ddgs import DDGS
lazy from ddgs.exceptions import DDGSException


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    json: dict[str, Any] | None = None


@dataclass(frozen=True)
class Engine:
    label: str
    address: str  # empty if an admin must give one
    request: Callable[[str, int, str], Request]  # of the query, the count and the key
    results_at: tuple[str, ...]
    title: str = "title"
    summaries: tuple[str, ...] = ("content",)
    needs_key: bool = True


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def _tavily(query: str, count: int, key: str) -> Request:
    return Request("/search", _bearer(key), {"query": query, "max_results": count})


def _brave(query: str, count: int, key: str) -> Request:
    headers = {"X-Subscription-Token": key, "Accept": "application/json"}
    return Request(f"/res/v1/web/search?{urlencode({'q': query, 'count': count})}", headers)


def _bocha(query: str, count: int, key: str) -> Request:
    return Request("/v1/web-search", _bearer(key), {"query": query, "count": count, "summary": True})


def _baidu(query: str, count: int, key: str) -> Request:
    body = {
        "messages": [{"role": "user", "content": query[:72]}],  # the most that it takes
        "search_source": "baidu_search_v2",
        "resource_type_filter": [{"type": "web", "top_k": count}],
    }
    return Request("/v2/ai_search/web_search", _bearer(key), body)


def _searxng(query: str, count: int, key: str) -> Request:
    return Request(f"/search?{urlencode({'q': query, 'format': 'json'})}", _bearer(key) if key else {})


ENGINES = {
    "tavily": Engine("Tavily", "https://api.tavily.com", _tavily, ("results",)),
    "brave": Engine(
        "Brave", "https://api.search.brave.com", _brave, ("web", "results"), summaries=("description",)
    ),
    "bocha": Engine(
        "Bocha",
        "https://api.bochaai.com",
        _bocha,
        ("data", "webPages", "value"),
        "name",
        ("summary", "snippet"),
    ),
    "baidu": Engine("Baidu", "https://qianfan.baidubce.com", _baidu, ("references",)),
    "searxng": Engine("SearXNG", "", _searxng, ("results",), needs_key=False),
}
KEYLESS = "ddgs"


@dataclass(frozen=True)
class Result:
    title: str
    url: str
    summary: str


def results_in(engine: Engine, answer: Any) -> list[Result]:
    """Raises ValueError if the answer is an error, or of another shape."""
    try:
        # Baidu and Bocha report some failures with HTTP 200 and a code.
        if str(answer.get("code") or 200) not in ("0", "200"):
            raise ValueError(f"it answered with the error code {str(answer['code'])[:40]}")
        for key in engine.results_at:
            answer = answer.get(key) or {}
        return [
            Result(
                str(item.get(engine.title) or ""),
                str(item["url"]),
                next((str(item[key]) for key in engine.summaries if item.get(key)), ""),
            )
            for item in answer
            if item.get("url")
        ]
    except AttributeError, TypeError:
        raise ValueError("its answer has an unknown form") from None


def search_keyless(query: str, count: int) -> list[Result]:
    """Asks public search pages. It blocks, so it belongs in a child process."""
    try:
        return [Result(r["title"], r["href"], r["body"]) for r in DDGS().text(query, max_results=count)]
    except DDGSException as error:
        if str(error) == "No results found.":
            return []
        raise ValueError("the public search pages did not answer, or are throttling this server") from None
