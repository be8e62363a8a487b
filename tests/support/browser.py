"""Headless browsers that make no connection of their own. Chromium logs those of its pages."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from support.programs import need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1200,800"]

FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    **dict.fromkeys([
        "app.normandy.enabled", "app.update.auto", "browser.newtabpage.enabled", "browser.region.update.enabled",
        "browser.safebrowsing.malware.enabled", "browser.safebrowsing.phishing.enabled", "browser.search.update",
        "datareporting.healthreport.uploadEnabled", "datareporting.policy.dataSubmissionEnabled",
        "datareporting.usage.uploadEnabled", "dom.push.connection.enabled", "extensions.update.enabled",
        "media.gmp-manager.updateEnabled", "network.captive-portal-service.enabled",
        "network.connectivity-service.enabled", "toolkit.telemetry.enabled"], False),
}


def start(folder):
    need("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options)


class Firefox:
    """Speaks Firefox's own protocol, Marionette, since Debian has no geckodriver."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.call("NewSession")

    def receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(self.digit, b":")))))

    def digit(self):
        return self.stream.read(1) or pytest.fail("Firefox closed the connection")

    def call(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def drag(self, selector, *places):
        """Each place is a part of the element's width, at half its height. One place makes a click."""
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        first, *rest = ({"type": "pointerMove", "x": int(box["x"] + place * box["width"]),
                         "y": int(box["y"] + box["height"] / 2)} for place in places)
        actions = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])


@contextlib.contextmanager
def start_firefox(folder):
    program = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("Firefox is not installed")
    (folder / "user.js").write_text("".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
                                            for name, value in FIREFOX_PREFERENCES.items()))
    port = folder / "MarionetteActivePort"
    environment = {**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen([program, "--headless", "--marionette", "--no-remote", "--profile", folder],
                          env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                with connection.makefile("rwb") as stream:
                    yield Firefox(stream)
        finally:
            process.terminate()
