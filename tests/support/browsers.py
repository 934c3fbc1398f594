"""Chromium and Firefox behind one small interface, with their background networking off.

Playwright drives Chromium. It needs a patched Firefox, so Debian's is spoken to in WebDriver BiDi.
"""

import base64
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

#: For a test of ours that no browser's ways bear on, or that needs Chromium's own protocol.
chromium_only = pytest.mark.parametrize(
    "running_browser", [pytest.param("chromium", marks=pytest.mark.browser)], indirect=True, scope="session"
)
_PATIENCE = 120
_FIREFOX_PREFERENCES = {
    # No name is looked up, and no connection leaves this machine.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


class Browser:
    """One tab. `errors` collects what its pages complain of."""

    def __init__(self, folder):
        self.downloads, self.errors = folder / "downloads", []
        self.downloads.mkdir()

    def open(self, path, view="", width=1200, height=900):
        self.go("about:blank")
        self.resize(width, height)
        self.go(path.resolve().as_uri() + (f"#{view}" if view else ""))

    def texts(self, selector):
        """Of the matches that are shown."""
        return self.run(f"{_shown(selector)}.map((one) => one.textContent)")

    def until(self, expression):
        return _patiently(lambda: self.run(expression), expression)

    def click(self, selector):
        """With the mouse, on the middle of the first match that is shown."""
        first = f"{_shown(selector)}[0]"
        self.until(f"Boolean({first})")
        self.run(f"{first}.scrollIntoView({{block: 'center', inline: 'center'}})")
        self.settle()
        box = self.run(f"{first}.getBoundingClientRect().toJSON()")
        self.click_at(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))

    def settle(self):
        """Until the figures near the window are drawn."""
        self.run("painted().then(painted).then(drawNear)")

    def enter(self, selector, value):
        """As by pasting into a field, or choosing from a menu."""
        self.run(
            f"Object.assign({_shown(selector)}[0], {{value: {json.dumps(value)}}}),"
            f"['input', 'change'].forEach((kind) => {_shown(selector)}[0].dispatchEvent(new Event(kind))),"
            "view.refresh().then(() => null)"
        )

    def download(self, selector):
        """The file that a click gives."""
        for earlier in self.downloads.iterdir():
            earlier.unlink()
        self.fetch(lambda: self.click(selector))
        (file,) = self.downloads.iterdir()
        return file


def _shown(selector):
    return (
        f"[...document.querySelectorAll({json.dumps(selector)})].filter((one) => one.getClientRects().length)"
    )


def _patiently(attempt, what):
    deadline = time.monotonic() + _PATIENCE
    while not (found := attempt()):
        assert time.monotonic() < deadline, f"Still waiting for {what}"
        time.sleep(0.05)
    return found


class Chromium(Browser):
    def start(self, stack):
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        self.page = page = browser.new_page(offline=True)
        page.set_default_timeout(1000 * _PATIENCE)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("request", lambda request: request.url.startswith("http") and self.errors.append(request.url))
        self.go, self.reload, self.run, self.click_at = (
            page.goto,
            page.reload,
            page.evaluate,
            page.mouse.click,
        )

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def fetch(self, action):
        with self.page.expect_download() as download:
            action()
        download.value.save_as(self.downloads / download.value.suggested_filename)

    def pdf(self):
        return self.page.pdf(format="A4")

    def screenshot(self):
        return self.page.screenshot()


class Firefox(Browser):
    def start(self, stack):
        profile = self.downloads.with_name("profile")
        profile.mkdir()
        preferences = _FIREFOX_PREFERENCES | {"browser.download.dir": str(self.downloads)}
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()
        )
        (profile / "user.js").write_text("".join(lines))
        command = [
            firefox(),
            "--headless",
            "--no-remote",
            "--profile",
            profile,
            "--remote-debugging-port",
            "0",
        ]
        log = profile / "log"
        # Only with this variable does a release build heed the preference that turns remote settings off.
        environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        output = stack.enter_context(log.open("w"))
        process = stack.enter_context(
            subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        )
        stack.callback(process.terminate)
        address = _patiently(lambda: re.search(r"ws://127\.0\.0\.1:\d+\n", log.read_text()), "Firefox")[
            0
        ].strip()
        self.socket = stack.enter_context(
            connect(f"{address}/session", max_size=None, proxy=None, ping_interval=None)
        )
        self.numbers = count()
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **parameters):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv(_PATIENCE))).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def go(self, url):
        self.send("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def reload(self):
        self.send("browsingContext.reload", context=self.tab, wait="complete")

    def resize(self, width, height):
        self.send(
            "browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": height}
        )

    def run(self, expression):
        expression = f"Promise.resolve(({expression})).then((value) => JSON.stringify(value ?? null))"
        found = self.send(
            "script.evaluate", expression=expression, target={"context": self.tab}, awaitPromise=True
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def click_at(self, x, y):
        steps = [
            {"type": "pointerMove", "x": x, "y": y},
            *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")),
        ]
        self.send(
            "input.performActions",
            context=self.tab,
            actions=[{"type": "pointer", "id": "mouse", "actions": steps}],
        )

    def fetch(self, action):
        action()
        # The file is there, empty, beside a .part file until it is whole.
        _patiently(
            lambda: (
                [path.stat().st_size > 0 and path.suffix != ".part" for path in self.downloads.iterdir()]
                == [True]
            ),
            "a download",
        )

    def pdf(self):
        return base64.b64decode(
            self.send("browsingContext.print", context=self.tab, page={"width": 21, "height": 29.7})["data"]
        )

    def screenshot(self):
        return base64.b64decode(self.send("browsingContext.captureScreenshot", context=self.tab)["data"])


def firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def started(name, folder):
    """Chromium or Firefox, with its profile and downloads in this empty folder."""
    browser = {"chromium": Chromium, "firefox": Firefox}[name](folder)
    with ExitStack() as stack:
        browser.start(stack)
        yield browser
