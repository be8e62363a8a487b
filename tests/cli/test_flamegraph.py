"""The flame graph, used in a real browser with the mouse and the keyboard, and its SVG."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import browser, sharing
from support.programs import ksym
from support.recording import GUEST_USER, USER
from support.sharing import COUNTS, HOSTILE, KERNEL, toy
from support.toy_profile import ToyKernel

selenium = pytest.importorskip("selenium.webdriver")
Keys = selenium.Keys
ROW = 19
SVG = "{http://www.w3.org/2000/svg}"


class Page:
    """A frame's place is a part of the graph's width, and a row counted from the root."""

    def __init__(self, driver, *args):
        ksym("flamegraph", *args)
        self.driver = driver
        driver.get("about:blank")
        driver.get_log("performance")
        self.address = Path("flamegraph.html").resolve().as_uri()
        driver.get(self.address)
        self.wait_for_frame()

    def element(self, name):
        return self.driver.find_element("id", name)

    def text(self, name):
        return self.element(name).get_attribute("innerText")

    def place(self, x, row):
        size = self.element("graph").rect
        y = (row + 0.5) * ROW
        hangs = self.element("invert").get_attribute("aria-pressed") == "true"
        return int(x * size["width"]), int(y if hangs else size["height"] - y)

    def hover(self, x, row, click=False):
        corner, (x, y) = self.element("graph").rect, self.place(x, row)
        actions = selenium.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(corner["x"]) + x, int(corner["y"]) + y)
        (actions.click() if click else actions).perform()
        return self.element("tooltip").text.splitlines()

    def colour(self, x, row):
        return tuple(self.driver.execute_script(
            "return [...arguments[0].getContext('2d').getImageData(arguments[1], arguments[2], 1, 1).data]",
            self.element("graph"), *self.place(x, row))[:3])

    def press(self, *keys):
        selenium.ActionChains(self.driver).send_keys(*keys).perform()
        return self.text("status")

    def choose(self, name, start):
        next(option for option in self.element(name).find_elements("tag name", "option")
             if option.text.startswith(start)).click()

    def wait_for_frame(self):
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def resize(self, height):
        """The page learns of it later than the window does."""
        before = self.driver.execute_script("return innerHeight")
        self.driver.set_window_size(1200, height)
        self.driver.execute_async_script(
            "const [before, done] = arguments;"
            "(function poll() { innerHeight === before ? setTimeout(poll, 10) : done(); })()", before)
        self.wait_for_frame()

    def requests(self):
        messages = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        addresses = {message["params"]["request"]["url"] for message in messages
                     if message["method"] == "Network.requestWillBeSent"}
        return {address for address in addresses if not address.startswith(("data:", "chrome:"))}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with browser.start(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def show(driver):
    yield lambda *args: Page(driver, *args)
    assert not [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def test_tooltips_and_zoom(show):
    page = show(*toy())
    assert page.text("totals") == "100 samples of cpu-clock:HG"
    assert page.hover(0.25, 3) == ["read", "Kernel code, in [kernel.kallsyms]", "Total 50.00%, 50 samples",
                                   "Self 10.00%, 10 samples"]
    assert page.hover(0.45, 4) == []
    assert page.hover(0.6, 4)[0] == "copy"

    page.hover(0.75, 3, click=True)
    assert page.hover(0.1, 3)[0] == "write"
    assert [page.hover(x, 4)[0] for x in (0.38, 0.42)] == ["copy", "lock"]
    page.element("reset").click()
    assert page.hover(0.1, 3)[0] == "read"
    assert page.requests() == {page.address}


def test_search_counts_each_sample_once(show):
    page = show(*toy())
    before = page.colour(0.3, 4)
    page.press("/", "copy")
    assert page.text("matched") == "Matched 60.00%"
    assert page.colour(0.3, 4) == page.colour(0.65, 4) != before
    page.press("|read")
    assert page.text("matched") == "Matched 70.00%"
    page.hover(0.75, 3, click=True)
    assert page.text("matched") == "Matched 40.00% of the zoom"
    page.press("/", "(")
    assert page.text("matched").startswith("Matched 0.00%")
    page.press(Keys.ESCAPE)
    assert page.text("matched") == ""


def test_keyboard(show):
    page = show(*toy())
    assert page.press(Keys.UP * 3).startswith("read")
    assert page.press(Keys.RIGHT).startswith("write")
    assert page.press(Keys.ENTER, Keys.UP).startswith("lock")
    assert page.press(Keys.LEFT, Keys.LEFT).startswith("copy · Kernel code, in [kernel.kallsyms] · Total 20.00%")
    assert page.press(Keys.BACKSPACE).startswith("entry")
    assert page.press(Keys.ESCAPE).startswith("all")
    assert page.press("i", Keys.DOWN).startswith("copy · Kernel code, in [kernel.kallsyms] · Total 60.00%")

    body = page.driver.find_element("tag name", "body")
    light = body.value_of_css_property("background-color")
    page.press("t")
    assert body.value_of_css_property("background-color") != light


def test_inverted(show):
    page = show("--inverted", *toy())
    assert [page.hover(x, 1)[0] for x in (0.3, 0.7, 0.95)] == ["copy", "lock", "read"]
    assert [page.hover(x, 2)[0] for x in (0.3, 0.5)] == ["read", "write"]


def test_widths_follow_periods_and_a_process_can_be_chosen(show):
    recording = KERNEL.recording()
    KERNEL.add(recording, "entry;read", 9, pid=1, period=1)
    KERNEL.add(recording, "entry;write", 1, pid=2, period=27)
    recording.write("perf.data")
    page = show("--kallsyms", KERNEL.write_kallsyms("kallsyms"))
    assert page.hover(0.7, 1) == ["another", "Total 75.00%, 1 sample"]
    page.choose("process", "one (1)")
    assert page.hover(0.1, 3)[::2] == ["read", "Total 100.00%, 9 samples"]
    page.choose("process", "another ·")
    assert page.text("totals") == "1 sample of cpu-clock:HG"


def test_an_event_can_be_chosen(show, tmp_path):
    sharing.record_program(tmp_path, "-g", "-e", "cpu-clock", "-e", "page-faults/period=1/")
    page = show()
    page.choose("event", "page-faults")
    faults = ksym("export", "--format", "json", "-e", "page-faults").stdout.count("\n")
    assert faults and page.text("totals").startswith(f"{faults} samples of page-faults")
    assert "an SVG shows one event" in ksym("flamegraph", "--format", "svg").stderr


def test_kinds_of_code_differ_in_colour_and_unnamed_frames_say_why(show):
    recording = KERNEL.recording()
    recording.module_map("disk", 0xffffffffc0000000, 0x1000)
    recording.bpf_program("bpf_prog_filter", 0xffffffffc0100000, 0x100, time=1)
    recording.map("/nowhere/app", 0x1000, 0x1000, pid=1)
    KERNEL.add(recording, "entry")
    recording.sample(0xffffffffc0000010, time=2 * 10**9)
    recording.sample(0xffffffffc0100010, time=3 * 10**9)
    recording.sample(0x1010, time=4 * 10**9, mode=USER)
    recording.sample(0x1010, time=5 * 10**9, mode=GUEST_USER)
    recording.write("perf.data")
    page = show("--kallsyms", KERNEL.write_kallsyms("kallsyms"))

    tips = [page.hover(x / 10, 2) or page.hover(x / 10, 1) for x in range(1, 10, 2)]
    assert sorted(tip[1].split()[0] for tip in tips) == ["BPF", "Guest", "Kernel", "Module", "User"]
    assert ["[app]", "User code, in app", "No name: no file with its symbols was found"] in [tip[:3] for tip in tips]
    assert re.findall("[A-Z][A-Za-z ]+", page.text("legend")) == ["User", "Kernel", "Module", "BPF", "Guest", "No name"]
    assert len({page.colour(x / 10 + 0.09, 2) for x in range(1, 10, 2)}) == 5


def test_a_deep_stack_scrolls(show):
    page = show(*toy(counts={";".join(["entry"] * 3000 + ["lock"]): 1}))
    for height in (600, 800):
        page.resize(height)
        assert page.hover(0.5, 0)[0] == "all"
    page.driver.execute_script("arguments[0].scrollTop = 0", page.element("scroller"))
    page.wait_for_frame()
    height = page.element("graph").rect["height"]
    assert page.hover(0.5, (height - ROW) / ROW)[0] == "lock"


def test_hostile_names_stay_text(show):
    page = show("--title", HOSTILE[0], *sharing.hostile())
    assert page.driver.title == f"{HOSTILE[0]} · flame graph"
    threads = {page.hover((i + 0.5) / len(HOSTILE), 1)[0] for i in range(len(HOSTILE))}
    assert {*HOSTILE[:4], "two\\x0alines", "\\x1b[2J", "bad\\xff\\xc0", "{{script}}", "__proto__"} <= threads
    page.press("/", "<img")
    assert page.text("matched") == f"Matched {100 / len(HOSTILE):.2f}%"
    assert not page.driver.find_elements("tag name", "img")
    assert len(page.driver.find_elements("tag name", "script")) == 2
    assert page.requests() == {page.address}


def two_boots():
    """`lock` grows at the cost of `read`, in a kernel that lies elsewhere."""
    moved = ToyKernel(list(KERNEL.starts)[::-1], base=0xffffffff9a000000)
    KERNEL.record("before.data", {"entry;read": 500, "entry;lock": 100, "entry;write": 300, "entry;copy": 100})
    moved.record("after.data", {"entry;read": 200, "entry;lock": 498, "entry;write": 302})
    return ("--kallsyms", KERNEL.write_kallsyms("before.txt"), "before.data",
            "--kallsyms", moved.write_kallsyms("after.txt"), "after.data")


def test_difference(show):
    page = show(*two_boots())
    assert page.hover(0.3, 3)[2:5] == ["Change +39.80%", "Before 10.00%, 100 samples", "After 49.80%, 498 samples"]
    assert page.hover(0.6, 3)[2] == "Change -30.00%"
    assert page.hover(0.9, 3)[2] == "Change +0.20%, within noise"
    (red, _, blue), fallen, noise = (page.colour(x, 3) for x in (0.3, 0.6, 0.9))
    assert red > blue + 50 and fallen[2] > fallen[0] + 50 and max(noise) - min(noise) < 20

    page.choose("side", "Widths before")
    assert page.hover(0.05, 3)[::2][:2] == ["copy", "Change -10.00%"]


def svg_boxes(*args):
    ksym("flamegraph", "-o", "graph.svg", *args)
    root = ElementTree.parse("graph.svg").getroot()
    assert {element.tag.removeprefix(SVG) for element in root.iter()} == {"svg", "g", "title", "rect", "text"}
    return [(box.find(f"{SVG}title").text, box.find(f"{SVG}rect").attrib) for box in root.iter(f"{SVG}g")]


def test_svg():
    boxes = {title.removesuffix(" in [kernel.kallsyms]"): rect for title, rect in svg_boxes(*toy())}
    assert set(boxes) == {"one (100 samples, 100.00%)", "entry (100 samples, 100.00%)", "read (50 samples, 50.00%)",
                          "write (50 samples, 50.00%)", "copy (40 samples, 40.00%)", "copy (20 samples, 20.00%)",
                          "lock (30 samples, 30.00%)"}
    whole, lock = boxes["one (100 samples, 100.00%)"], boxes["lock (30 samples, 30.00%)"]
    assert (float(lock["x"]) - float(whole["x"])) / float(whole["width"]) == pytest.approx(0.7, abs=0.01)
    assert float(lock["width"]) / float(whole["width"]) == pytest.approx(0.3, abs=0.01)
    assert int(lock["y"]) < int(whole["y"])
    assert any(title.startswith("copy (60 samples") for title, _ in svg_boxes("--inverted", *toy()))


def test_svg_of_a_difference_and_of_hostile_names():
    titles = "\n".join(title for title, _ in svg_boxes(*two_boots()))
    assert "lock (498 samples, 49.80%, +39.80%)" in titles
    assert "write (302 samples, 30.20%, +0.20% within noise)" in titles
    titles = "\n".join(title for title, _ in svg_boxes("--title", HOSTILE[0], *sharing.hostile()))
    assert all(name in titles for name in HOSTILE[:4]) and "no file with its symbols was found" in titles


def test_a_failure_leaves_the_old_page():
    flags = toy()
    Path("flamegraph.html").write_text("old")
    before = sorted(Path().iterdir())
    assert "no samples to draw" in ksym("flamegraph", "--pid", "77", *flags, status=255).stderr
    assert "only 'cpu-clock:HG'" in ksym("flamegraph", "-e", "cycles", *flags, status=255).stderr
    KERNEL.record("home/old.data", COUNTS)
    for victim in ("home/old.data", "perf.data"):
        assert "overwrite" in ksym("flamegraph", "home/old.data", "perf.data", "-o", victim, status=255).stderr
    for mistake in (["--format", "png"], ["a", "b", "c"], ["-i", "a", "b"], ["--time", "x"]):
        ksym("flamegraph", *mistake, status=129)
    assert Path("flamegraph.html").read_text() == "old" and sorted(Path().iterdir()) == before


def test_both_recordings_may_share_lists_of_folders():
    ksym("flamegraph", *toy(), "--source", ".", "--prefix-map", "a=b", "perf.data", "perf.data")
    assert '"comparison"' in Path("flamegraph.html").read_text()
