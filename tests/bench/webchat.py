"""WebChat in Chromium, against a real server: opening a long conversation, and streaming a long answer."""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import sync_playwright

from tests.support.emulator import ModelEmulator, Say
from tests.support.process import Installation

PASSWORD = "correct horse battery"
CODE = "".join(f"def step_{n}(joint):\n    return joint.angle * {n}  # degrees\n" for n in range(4))
SECTION = (
    f"## A heading\n\n{'Some **bold** words and `code` in a sentence. ' * 8}\n\n- one\n- two\n\n"
    f"| a | b |\n|---|---|\n| 1 | 2 |\n\n```python\n{CODE}```\n\n"
)
ANSWERS = {
    "mixed Markdown": SECTION * 70,
    "one code block": f"```python\n{CODE * 230}```",
    "one table": "| joint | angle | note |\n|---|---|---|\n"
    + "| wrist | 3.80 | a **worn** encoder cable |\n" * 500,
}
WHEN_PAINTED = """async () => {
    while (!document.querySelector(".assistant")) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now();
}"""
WATCH_FRAMES = """() => {
    window.gaps = [];
    let last = performance.now();
    const frame = () => {
        const now = performance.now();
        gaps.push(now - last);
        last = now;
        if (!document.querySelector(".assistant:not(.live)")) requestAnimationFrame(frame);
    };
    requestAnimationFrame(frame);
}"""


def opening(page, address):
    """From the start of navigation until the last answer has been painted."""
    page.goto(address, wait_until="commit")
    return page.evaluate(WHEN_PAINTED)


def streaming(page, address, model, text):
    """The milliseconds between frames, and those of CPU that the page's thread used."""
    model.script(Say(text, delay=0.0003))
    page.goto(address)
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.fill("#text", "go")
    page.press("#text", "Enter")
    page.wait_for_selector(".live")
    page.evaluate(WATCH_FRAMES)
    while page.evaluate("!document.querySelector('.assistant:not(.live)')"):
        time.sleep(0.5)
    metrics = {
        metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]
    }
    return page.evaluate("gaps"), metrics["TaskDuration"] * 1000


def measure(report, installation, model, page):
    installation.configure(model, people=[{"username": "wang", "password": PASSWORD}])
    installation.start()
    wang = installation.user("wang")
    long = wang.chat().id
    fill = f"from tests.support.webchat import fill; fill({long!r}, ['A question', {SECTION!r}] * 1000)"
    installation.run("shell", "-c", fill)
    page.goto(f"{installation.url}/login?next=/health")
    page.fill("[name=username]", "wang")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.wait_for_url("**/health")

    first, *later = (opening(page, f"{installation.url}/c/{long}") for _ in range(6))
    report("Opening 2,000 messages, first visit", float(first), "ms")
    report("Opening 2,000 messages, later visits, median", float(median(later)), "ms")
    for kind, text in ANSWERS.items():
        gaps, busy = streaming(page, f"{installation.url}/c/{wang.chat().id}", model, text)
        name = f"Streaming {len(text) // 1000} KB of {kind}"
        report(f"{name}, frame interval, 95th percentile", quantiles(gaps, n=20)[-1], "ms")
        report(f"{name}, longest frame", float(max(gaps)), "ms")
        report(f"{name}, page thread busy", 100 * busy / sum(gaps), "%")


def run(report):
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser")
        )
        installation = Installation(Path(folder))
        try:
            measure(report, installation, model, browser.new_page())
        finally:
            installation.close()
