import asyncio
import re
import socket

import psutil
import pytest

from tests.tools.builtin.doubles import Call
from tools.base import Risk, ToolError
from tools.builtin.browser import chromium, tool
from tools.builtin.browser.tool import browser
from tools.net import guard

FORM = """<title>Order</title><form action="/sent"><input aria-label="Name" name="name">
<select aria-label="Size" name="size"><option>S<option value="l">Large</select><button>提交</button></form>
<a href="/sent" target="_blank">More</a> <a href="/report">Report</a>
<button onclick="if (confirm('Sure?')) this.textContent = 'Deleted'">Delete</button>
<p id="seen"></p><div style="height: 3000px"></div><script>onscroll = () => seen.textContent = "Scrolled"</script>"""


@pytest.fixture(autouse=True)
async def own_chromium(monkeypatch, transactional_db):
    """Also fails a test in which Chromium calls a host of its own accord."""
    strangers, resolve = set(), guard.resolve

    async def only_loopback(host, port):
        if host not in ("127.0.0.1", "localhost"):
            strangers.add(host)
            raise guard.Refused
        return await resolve(host, port)

    monkeypatch.setattr(guard, "resolve", only_loopback)
    monkeypatch.setattr(tool, "chromium", started := chromium.Chromium())
    service = asyncio.create_task(started.serve())
    await asyncio.sleep(0)
    yield
    service.cancel()
    await asyncio.wait([service])
    assert not strangers


def ref(snapshot, name):
    return re.search(rf'"{name}".*?\[ref=(\w+)\]', snapshot)[1]


async def test_a_form_tabs_dialogs_a_screenshot_and_downloads(call, web, root):
    web.page("/sent", "<title>Thanks</title><h1>Received</h1>")
    web.page("/report", b"a,b", "text/csv", Content_Disposition='attachment; filename="../AGENTS.md"')
    page = await call(browser, action="navigate", url=web.page("/", FORM))
    await call(browser, action="type", ref=ref(page, "Name"), text="李")
    await call(browser, action="select", ref=ref(page, "Size"), text="Large")
    assert 'heading "Received"' in await call(browser, action="click", ref=ref(page, "提交"))
    assert [r.query for r in web.received if r.path == "/sent"] == [{"name": "李", "size": "l"}]
    with pytest.raises(ToolError, match="new snapshot"):
        await call(browser, action="click", ref=ref(page, "提交"))

    page = await call(browser, action="back")
    assert "dismissed" in await call(browser, action="click", ref=ref(page, "Delete"))
    assert "Deleted" in await call(browser, action="click", ref=ref(page, "Delete"), confirm=True)
    assert "Tab 2 of 2" in await call(browser, action="click", ref=ref(page, "More"))
    assert await call(browser, action="tabs") == f"1. Order {web.url}/\n2. Thanks {web.url}/sent (current)"
    assert (await call(browser, action="switch_tab", tab=1)).startswith("Order")
    assert await call(browser, action="close_tab", tab=2) == f"1. Order {web.url}/ (current)"
    page = await call(browser, action="scroll")
    assert "Scrolled" in page

    [picture] = (await call.output(browser, action="screenshot")).files
    assert (root / "screenshots" / picture.name).read_bytes() == picture.data
    await call(browser, action="download", ref=ref(page, "Report"))
    await call(browser, action="download", url=f"{web.url}/report")
    assert [path.read_bytes() for path in (root / "downloads").iterdir()] == [b"a,b"] * 2
    assert not (root / "AGENTS.md").exists()


async def test_nothing_in_a_page_reaches_a_loopback_listener_or_a_file(call, web, private, server_home):
    secure = private.url.replace("http", "https")
    for url in (private.url, web.redirect("/plain", private.url), web.redirect("/tls", secure)):
        with pytest.raises(ToolError, match="private"):
            await call(browser, action="navigate", url=url)
    key = (server_home / "secret.key").as_uri()
    for url in (key, f"view-source:{key}", web.redirect("/file", key)):
        with pytest.raises(ToolError):
            await call(browser, action="navigate", url=url)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        html = f"""<img src="{private.url}"><iframe src="http://localhost:{private.port}"></iframe>
            <iframe src="{key}"></iframe><a href="{key}">Key</a><script>
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{udp.getsockname()[1]}"}}]}});
            peer.createDataChannel("x"); peer.setLocalDescription();
            const tries = [fetch("{private.url}"), fetch("{web.url}/plain"),
                new Promise(end => new WebSocket("ws://127.0.0.1:{private.port}").onclose = end)];
            Promise.allSettled(tries).then(() => document.title = "All tried")</script>"""
        page = await call(browser, action="navigate", url=web.page("/", html))
        while not page.startswith("All tried"):
            page = await call(browser, action="snapshot")
        assert "SECRET" not in page + await call(browser, action="click", ref=ref(page, "Key"))
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    assert private.connections == 0


def browsers():
    return [
        child for child in psutil.Process().children(recursive=True) if "--disable-quic" in command(child)
    ]


def command(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


async def test_logins_outlast_an_idle_browser_and_stay_in_their_space_and_profile(
    call, web, home, monkeypatch
):
    monkeypatch.setattr(chromium, "IDLE_SECONDS", 0.5)
    await call(
        browser,
        action="navigate",
        url=web.page("/login", "<script>localStorage.token = 7</script>", Set_Cookie="user=li"),
        profile="work",
    )
    assert browsers()
    async with asyncio.timeout(30):
        while browsers():
            await asyncio.sleep(0.1)
    monkeypatch.setattr(chromium, "IDLE_SECONDS", 600)
    with pytest.raises(ToolError, match="loses its tabs"):
        await call(browser, action="snapshot", profile="work")
    me = web.page("/me", "<script>document.title = localStorage.token</script>")
    for caller, profile in ((call, "work"), (call, "default"), (Call(call.space, space_id=2), "work")):
        page = await caller(browser, action="navigate", url=me, profile=profile)
        assert page.startswith("7\n" if caller is call and profile == "work" else "undefined\n")
    assert [r.headers["Cookie"] for r in web.received if r.path == "/me"] == ["user=li", None, None]
    assert (home / "browser/1/work.json").exists()
    with pytest.raises(ToolError, match="profile"):
        await call(browser, action="snapshot", profile="../2/work")


async def test_acting_is_medium_risk_and_a_missing_chromium_is_explained(call, settings):
    risks = [(await call.assess(browser, action=action)).risk for action in ("navigate", "click", "snapshot")]
    assert risks == [Risk.MEDIUM, Risk.MEDIUM, Risk.LOW]
    settings.CHROMIUM = "/no/such/program"
    with pytest.raises(ToolError, match="MOZI_CHROMIUM"):
        await call(browser, action="snapshot")
