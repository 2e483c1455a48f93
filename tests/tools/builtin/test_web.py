import ddgs
import pytest
from ddgs.exceptions import DDGSException

from tests.tools.builtin import samples
from tools.base import Risk, ToolError
from tools.builtin.web import image_analyze, weather, web_fetch, web_search
from tools.models import SearchService
from tools.net import search
from tools.runtime import db

STORY = "".join(
    f"<p>第{n}号电机的温度在负载下持续升高，工程师朱镕建议检查散热风扇和轴承。</p>" for n in range(30)
)


@pytest.mark.parametrize(
    ("encoding", "header", "meta"),
    [
        ("utf-8", "", ""),
        ("gbk", "; charset=gb2312", ""),
        ("gbk", "; charset=ISO-8859-1", '<meta charset="gbk">'),
        ("gbk", "", ""),
    ],
)
async def test_an_article_is_markdown_without_its_menus(call, web, encoding, header, meta):
    html = f"""<html><head>{meta}<title>周报</title><script>var x</script></head><body>
        <nav><a href="/login">Log in</a></nav>
        <article><h2>散热</h2>{STORY}<p>详见<a href="next">下文</a>。</p></article>"""
    web.page("/news/1", html.encode(encoding), f"text/html{header}")
    text = await call(web_fetch, url=web.redirect("/short", "/news/1"))
    assert text.startswith("周报\n\n## 散热\n\n第0号电机的温度在负载下持续升高，工程师朱镕")
    assert f"[下文]({web.url}/news/next)" in text
    assert "Log in" not in text and "var x" not in text


async def test_other_things_that_a_url_returns(call, web):
    assert await call(web_fetch, url=web.page("/a", samples.pdf("Hi"), "application/x")) == "[Page 1]\nHi"
    assert await call(web_fetch, url=web.page("/b", {"a": "<b>"}, "application/json")) == '{"a": "<b>"}'
    assert await call(web_fetch, url=web.page("/c", '<a href="/x">X</a>')) == f"[X]({web.url}/x)"
    assert "JavaScript" in await call(web_fetch, url=web.page("/d", ""))
    assert (await call.output(web_fetch, url=web.page("/e", samples.picture(), "image/png"))).files
    long = web.page("/f", "".join(f"{n}\n" for n in range(1, 2003)), "text/plain")
    assert (await call(web_fetch, url=long)).endswith("Next: offset=2001]")
    assert await call(web_fetch, url=long, offset=2001) == "2001\n2002\n"
    with pytest.raises(ToolError, match="HTTP 404"):
        await call(web_fetch, url=f"{web.url}/missing")


async def test_only_a_url_that_the_model_composed_is_medium_risk(call):
    call.shown = "See https://a.test/page."
    for url, risk in (("https://a.test/page", Risk.LOW), ("https://a.test/page?q=secret", Risk.MEDIUM)):
        assert (await call.assess(web_fetch, url=url)).risk == risk
        assert (await call.assess(image_analyze, image=url)).risk == risk


async def test_image_analyze_asks_the_agents_model(call, root):
    (root / "a.jpg").write_bytes(samples.picture("JPEG"))
    assert await call(image_analyze, image="a.jpg", question="Colour?") == "A red square."
    [(question, [picture])] = call.asked
    assert (question, picture[:2]) == ("Colour?", b"\xff\xd8")


HIT = {"title": "Motors", "url": "https://a.test/", "content": "They turn."}
BOCHA_HIT = {"name": "Motors", "url": "https://a.test/", "snippet": "They", "summary": "They turn."}
BAIDU_REQUEST = {
    "messages": [{"role": "user", "content": "电机 & x"}],
    "search_source": "baidu_search_v2",
    "resource_type_filter": [{"type": "web", "top_k": 3}],
}
SERVICES = {
    "tavily": ("POST /search", {"query": "电机 & x", "max_results": 3}, {"results": [HIT]}),
    "brave": (
        "GET /res/v1/web/search",
        {"q": "电机 & x", "count": "3"},
        {
            "web": {
                "results": [
                    {
                        "title": "Motors",
                        "url": "https://a.test/",
                        "description": "They <strong>turn</strong>.",
                    }
                ]
            }
        },
    ),
    "bocha": (
        "POST /v1/web-search",
        {"query": "电机 & x", "count": 3, "summary": True},
        {"code": 200, "data": {"webPages": {"value": [BOCHA_HIT]}}},
    ),
    "baidu": ("POST /v2/ai_search/web_search", BAIDU_REQUEST, {"references": [HIT]}),
    "searxng": ("GET /search", {"q": "电机 & x", "format": "json"}, {"results": [HIT]}),
}


@pytest.mark.parametrize("kind", SERVICES)
async def test_each_search_service(call, private, kind):
    route, request, answer = SERVICES[kind]
    private.page(route.split()[1], answer, "application/json")
    await db(SearchService.objects.create, name=kind, kind=kind, api_key="the-key", base_url=private.url)
    assert await call(web_search, query="电机 & x", count=3) == "Motors\nhttps://a.test/\nThey turn."
    [received] = private.received
    assert (f"{received.method} {received.path}", received.json or received.query) == (route, request)
    header, value = (
        ("X-Subscription-Token", "the-key") if kind == "brave" else ("Authorization", "Bearer the-key")
    )
    assert received.headers[header] == value


async def test_a_failing_search_service_is_named_and_the_next_is_asked(call, private):
    with pytest.raises(ToolError, match="not set up"):
        await call(web_search, query="x")
    add = SearchService.objects.create
    await db(add, name="first", kind="tavily", api_key="the-key", base_url=private.url)
    await db(add, name="second", kind="baidu", api_key="the-key", base_url=private.url)
    private.page("/search", status=401)
    private.page("/v2/ai_search/web_search", {"code": 216003, "message": "no"})
    with pytest.raises(ToolError, match=r"first: HTTP 401; check its key\. second: .* 216003"):
        await call(web_search, query="x")
    private.page("/v2/ai_search/web_search", {"references": [HIT]})
    assert "Motors" in await call(web_search, query="x")


def test_the_keyless_search(monkeypatch):
    answers = [[{"title": "T", "href": "https://a.test/", "body": "B"}], "No results found.", "202 Ratelimit"]

    def public_pages(self, category, query, max_results):
        if isinstance(answer := answers.pop(0), str):
            raise DDGSException(answer)
        return answer

    monkeypatch.setattr(type(ddgs.DDGS()), "_search_sync", public_pages)
    assert search.search_keyless("x", 3) == [search.Result("T", "https://a.test/", "B")]
    assert search.search_keyless("x", 3) == []
    with pytest.raises(ValueError, match="throttling"):
        search.search_keyless("x", 3)


async def test_weather(call, private, settings):
    def worded(value):
        return [{"value": value}]

    now = {"temp_C": "3", "FeelsLikeC": "1", "humidity": "40", "winddir16Point": "N", "windspeedKmph": "9"}
    hours = [{"chanceofrain": chance, "weatherDesc": worded("Cloudy ")} for chance in ("5", "70")]
    report = {
        "current_condition": [now | {"weatherDesc": worded("Sunny")}],
        "nearest_area": [
            {"areaName": worded("Beijing"), "region": worded("Beijing"), "country": worded("China")}
        ],
        "weather": [{"date": "2026-03-01", "mintempC": "-2", "maxtempC": "8", "hourly": hours}],
    }
    private.page("/北京", report, "application/json")
    settings.WEATHER_URL = private.url
    assert (await call(weather, location="北京")).split("\n") == [
        "Beijing, Beijing, China",
        "Now: Sunny, 3°C (feels like 1°C), humidity 40%, wind N 9 km/h",
        "2026-03-01: Cloudy, -2 to 8°C, rain 70%",
    ]
    with pytest.raises(ToolError, match="does not know"):
        await call(weather, location="a/b?c")
    assert [request.query for request in private.received] == [{"format": "j1"}] * 2
