"""The flame graph's page or SVG in Chromium, used with the mouse and the keyboard."""

import json
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.programs import ksym

selenium = pytest.importorskip("selenium.webdriver")
Keys = selenium.Keys
ROW = 19


class Page:
    """A frame's place is a part of the graph's width, and a row counted from the root."""

    def __init__(self, driver, *args, path="flamegraph.html"):
        self.stderr = ksym("flamegraph", "-o", path, *args).stderr
        self.driver = driver
        driver.get("about:blank")
        driver.get_log("performance")
        self.address = Path(path).resolve().as_uri()
        self.open(self.address)

    def open(self, address):
        self.driver.get(address)
        self.wait_for_frame()

    def back(self):
        self.driver.back()
        self.wait_for_frame()

    def fragment(self):
        return parse_qsl(urlsplit(self.driver.current_url).fragment)

    def element(self, name):
        return self.driver.find_element("id", name)

    def text(self, name):
        return self.driver.execute_script("return document.getElementById(arguments[0]).textContent", name)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)

    def status(self):
        """The name and the figures in the footer."""
        return self.texts("#name, #figures span")

    def table(self):
        return self.driver.execute_script(
            "return [...document.getElementById('rows').rows].map(row => [...row.cells].map(c => c.textContent))")

    def focused(self):
        return self.driver.switch_to.active_element

    def place(self, x, row, graph):
        box = self.element(graph).rect
        y = (row + 0.5) * ROW
        inverted = self.element("invert").get_attribute("aria-pressed") == "true"
        hangs = inverted if graph == "graph" else graph == "callees"
        return box, int(x * box["width"]), int(y if hangs else box["height"] - y)

    def hover(self, x, row, click=False, graph="graph"):
        """Gives the lines of the tooltip."""
        box, x, y = self.place(x, row, graph)
        actions = selenium.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(box["x"]) + x, int(box["y"]) + y)
        (actions.click() if click else actions).perform()
        return self.texts("#tooltip:not([hidden]) > *")

    def names(self, row, *places, graph="graph"):
        return [(self.hover(x, row, graph=graph) or [None])[0] for x in places]

    def pixel(self, canvas, x, y):
        return tuple(self.driver.execute_script(
            "return [...arguments[0].getContext('2d').getImageData(arguments[1], arguments[2], 1, 1).data]",
            self.element(canvas), x, y))

    def colour(self, x, row):
        return self.pixel("graph", *self.place(x, row, "graph")[1:])[:3]

    def drag(self, *places):
        """In the strip of activity. One place makes a click."""
        box = self.element("strip").rect
        actions = selenium.ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        for index, place in enumerate(places):
            pointer.move_to_location(round(box["x"] + place * box["width"]), int(box["y"]) + 10)
            if not index:
                pointer.pointer_down()
        pointer.pointer_up()
        actions.perform()

    def press(self, *keys):
        selenium.ActionChains(self.driver).send_keys(*keys).perform()
        return self.status()

    def search(self, text):
        actions = selenium.ActionChains(self.driver)
        actions.key_down(Keys.CONTROL).send_keys("f").key_up(Keys.CONTROL).send_keys(text).perform()
        return self.text("matched")

    def click(self, selector, start):
        """Clicks the first of these elements whose text starts so."""
        index = [text.startswith(start) for text in self.texts(selector)].index(True)
        self.driver.find_elements("css selector", selector)[index].click()
        self.wait_for_frame()

    def choose(self, menu, start):
        self.click(f"#{menu} option", start)

    def chosen(self, menu):
        return self.texts(f"#{menu} option:checked")[0]

    def wait_for_frame(self):
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_async_script(
            "const [size, done] = arguments;"
            "(function poll() { `${innerWidth} ${innerHeight}` === size ? done() : setTimeout(poll, 10); })()",
            f"{width} {height}")
        self.wait_for_frame()

    def is_whole(self, selector):
        """Whether these elements lie in the window, with nothing of them clipped or scrolled away."""
        return self.driver.execute_async_script(
            "const [selector, done] = arguments;"
            "const observer = new IntersectionObserver(seen => done(seen.every(e => e.intersectionRatio > 0.99)));"
            "document.querySelectorAll(selector).forEach(each => observer.observe(each));", selector)

    def requests(self):
        messages = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        addresses = {message["params"]["request"]["url"] for message in messages
                     if message["method"] == "Network.requestWillBeSent"}
        return {address for address in addresses if not address.startswith(("data:", "chrome:"))}
