"""The flame graph's page and SVG, used in real browsers."""

import json
import random
import re
import struct
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import browser, sharing, switches
from support.flame_page import ROW, Keys, Page
from support.programs import ROOT, ksym
from support.recording import ATTR, GUEST_USER, SAMPLE, USER, record
from support.sharing import COUNTS, HOSTILE, KERNEL, toy
from support.toy_profile import ToyKernel

SVG = "{http://www.w3.org/2000/svg}"
SECOND = 10**9


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with browser.start(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def show(driver):
    yield lambda *args, **options: Page(driver, *args, **options)
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert not [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def named(counts):
    """Writes a recording of a kernel that has just these functions, and gives the flags that name it."""
    kernel = ToyKernel(list(dict.fromkeys(name for chain in counts for name in chain.split(";"))))
    kernel.record("perf.data", counts)
    return "--kallsyms", kernel.write_kallsyms("kallsyms")


def two_processes():
    recording = KERNEL.recording()
    KERNEL.add(recording, "entry;read", 9, pid=1, period=1)
    KERNEL.add(recording, "entry;write", 1, pid=2, period=27)
    recording.write("perf.data")
    return "--kallsyms", KERNEL.write_kallsyms("kallsyms")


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
    assert page.text("matched") == "Pattern matched 70.00%"
    page.hover(0.75, 3, click=True)
    assert page.text("matched") == "Pattern matched 70.00%, 40.00% of the zoom"
    page.press("/", Keys.ESCAPE)
    assert page.text("matched") == ""


def test_a_name_is_searched_for_as_it_is_shown(show):
    # The first two are map::operator[] and map::operator|.
    page = show(*named({"_ZN3mapixEi": 10, "_ZN3maporEi": 15, "f.cold": 20, "focold": 30, "Sync": 5, "sync": 20}))
    for text, result in {
        "operator[]": "Matched 10.00%", "operator|": "Matched 15.00%", "f.cold": "Matched 20.00%",
        " sync ": "Matched 25.00%", "Sync": "Matched 5.00%", "/f.cold/": "Pattern matched 50.00%",
        "^f": "Pattern matched 50.00%", "absent": "No match", "[unknown]": "No match", "operator()": "No match",
        "f(": "Invalid pattern: unterminated group", "[a": "Invalid pattern: unterminated character class",
        # A part of an object's name counts only if no function has it.
        "sy": "Matched 25.00%", "kallsyms": "Matched 100.00%",
    }.items():
        assert (text, page.search(text)) == (text, result)


def test_search_agrees_with_the_folded_stacks_of_the_example(show):
    example = "-i", ROOT / "examples/example.data"
    stacks = [line.rsplit(" ", 1) for line in ksym("export", "--format", "folded", *example).stdout.splitlines()]
    share = sum(int(count) for stack, count in stacks if "[unknown]" in stack) / sum(int(n) for _, n in stacks)
    page = show(*example)
    assert 0 < share < 1
    assert page.search("[unknown]") == page.search("[unknown] (unmapped)") == f"Matched {100 * share:.2f}%"
    report = ksym("report", "--stdio", "--children", "-g", "none", "--sort", "dso", *example).stdout
    module = re.search(r"([\d.]+%) +[\d.]+% +\[ksym_hot\]", report)[1]
    assert page.search("ksym_hot") == page.search("[ksym_hot]") == f"Matched {module}"


def test_stepping_through_matches(show):
    page = show(*toy(counts={"entry;read;copy": 3000, "entry;write;copy": 1999, "entry;lock;copy": 1}))
    page.press("/", "copy")
    assert page.text("position") == "3 frames"
    assert page.press(Keys.ENTER)[:2] == ["copy", "Total 60.00%, 3,000 samples"]
    assert page.press(Keys.ENTER)[1] == "Total 39.98%, 1,999 samples"
    assert page.text("position") == "2 of 3 frames" and not page.texts("#choices button")

    # The third is too narrow to draw, so the graph zooms in on it, and out again for the first.
    page.element("next").click()
    assert page.status()[1] == "Total 0.02%, 1 sample" and page.names(3, 0.5) == ["lock"]
    assert page.press("n")[1] == "Total 60.00%, 3,000 samples" and not page.texts("#choices button")
    page.element("previous").click()
    assert page.text("position") == "3 of 3 frames"
    page.press("i")
    assert page.text("position") == "1 frame"


def test_very_many_matches_start_with_the_widest(show):
    page = show(*named({**{f"a{i};leaf": 1 for i in range(1100)}, "z;leaf": 2}))
    assert page.press("/", "leaf", Keys.ENTER)[1].endswith(" 2 samples")
    assert page.text("position") == "1 of 1,000+ frames"
    page.press(Keys.ESCAPE, Keys.ESCAPE, "f")
    assert len(page.table()) == 200
    page.element("more").click()
    assert len(page.table()) == 400


def test_keyboard(show):
    page = show(*toy())
    assert page.press(Keys.UP * 3)[0] == "read"
    assert page.press(Keys.RIGHT)[0] == "write"
    assert page.press(Keys.ENTER, Keys.UP)[0] == "lock"
    assert page.press(Keys.LEFT, Keys.LEFT)[:2] == ["copy", "Total 20.00%, 20 samples"]
    assert page.press(Keys.BACKSPACE)[0] == "entry"
    assert page.press(Keys.ESCAPE)[0] == "all"
    assert page.press("i", Keys.DOWN)[:2] == ["copy", "Total 60.00%, 60 samples"]

    body = page.driver.find_element("tag name", "body")
    light = body.value_of_css_property("background-color")
    page.press("t")
    assert body.value_of_css_property("background-color") != light


def test_focus_is_visible_and_returns_to_the_graph(show):
    page = show(*toy())
    stops = []
    for _ in range(7):
        page.press(Keys.TAB)
        stops.append(page.focused().get_attribute("id"))
        assert page.focused().value_of_css_property("outline-style") == "solid", stops
    assert stops == ["search", "process", "invert", "list", "theme", "strip", "graph"]

    page.element("invert").click()
    page.press(Keys.ENTER, Keys.DOWN, Keys.ENTER)
    assert page.fragment() == [("inverted", "1"), ("leaf", "copy")]
    page.element("reset").send_keys(Keys.ENTER)
    assert page.focused() == page.element("graph")
    page.element("invert").send_keys(Keys.ENTER, Keys.UP, Keys.ENTER)
    assert page.fragment() == [("zoom", "one")]


def test_inverted(show):
    page = show("--inverted", *toy())
    assert [page.hover(x, 1)[0] for x in (0.3, 0.7, 0.95)] == ["copy", "lock", "read"]
    assert [page.hover(x, 2)[0] for x in (0.3, 0.5)] == ["read", "write"]


def test_changing_the_direction_keeps_the_zoom(show):
    page = show(*toy())
    page.hover(0.75, 3, click=True)
    assert page.press("i") == ["all under write", "Total 50.00%, 50 samples"]
    assert page.names(1, 0.38, 0.42) == ["copy", "lock"]
    page.hover(0.2, 1, click=True)
    assert page.press("i")[:2] == ["write", "Total 20.00%, 20 samples"]
    assert page.names(4, 0.9) == ["copy"] and page.names(0, 0.5) == ["all in copy"]
    assert page.texts("#choices button") == ["Under write", "In copy"]
    page.click("#choices button", "Under write")
    assert page.names(3, 0.6, 0.7) == ["read", "write"]


def test_a_chosen_process_is_the_base_of_the_percentages_and_the_page_says_so(show):
    page = show(*two_processes())
    assert page.hover(0.7, 1) == ["another", "Total 75.00%, 1 sample"] and page.text("base") == ""
    page.choose("process", "one (1)")
    assert page.hover(0.1, 3)[::2] == ["read", "Total 100.00% (25.00% of all), 9 samples"]
    assert page.text("base") == "Percentages are of the chosen samples: 9, or 25.00% of all."
    page.choose("process", "another ·")
    assert page.text("totals") == "1 sample of cpu-clock:HG"
    page.click("#choices button", "another")
    assert page.text("totals") == "10 samples of cpu-clock:HG" and page.chosen("process") == "All processes"


def test_a_filter_is_named_without_its_folders(show, tmp_path):
    Path("names").write_text("read\n")
    flags = *two_processes(), "--comms", "one", "--symbols", f"lock,file://{tmp_path}/names", "--max-stack", 5
    page = show(*flags)
    assert page.text("subtitle").endswith("filter: --comms one --symbols lock,file://names · --max-stack 5")
    assert page.text("base") == "Percentages are of the samples that pass the filter."
    assert "filter: --comms one" in ksym("flamegraph", "--format", "svg", "-o", "-", *flags).stdout


def test_an_event_and_a_process_last_when_the_page_is_left(show, tmp_path):
    sharing.record_program(tmp_path, "-g", "-e", "cpu-clock", "-e", "page-faults/period=1/")
    page = show()
    page.choose("event", "page-faults")
    page.choose("process", "program ·")
    faults = ksym("export", "--format", "json", "-e", "page-faults", "--comms", "program").stdout.count("\n")
    Path("other.html").write_text("<title>Another page</title>")
    page.open(Path("other.html").resolve().as_uri())
    for come_back in (page.back, page.driver.refresh):
        come_back()
        assert page.chosen("event").startswith("page-faults") and page.chosen("process").startswith("program ·")
        assert faults and page.text("totals").startswith(f"{faults} samples of page-faults")
    assert "an SVG shows one event" in ksym("flamegraph", "--format", "svg").stderr


def test_back_reload_and_a_link_in_a_new_window(show):
    def view():
        return (page.text("totals"), page.text("matched"), page.texts("#choices button"), page.chosen("process"),
                page.element("search").get_attribute("value"), page.texts("[aria-pressed=true]"),
                page.table() if page.element("functions").is_displayed() else None)

    page = show(*toy())
    views = [view()]
    for step in (lambda: page.choose("process", "one (1)"), lambda: page.drag(0.2, 0.9),
                 lambda: page.hover(0.75, 3, click=True), lambda: page.press("i"), lambda: page.press("f"),
                 lambda: page.click("#rows td", "lock"), lambda: page.search("copy")):
        step()
        assert view() != views[-1]
        views.append(view())

    page.driver.refresh()
    assert view() == views[-1]
    link, first_window = page.driver.current_url, page.driver.current_window_handle
    page.driver.switch_to.new_window("window")
    try:
        page.open(link)
        assert view() == views[-1]
    finally:
        page.driver.close()
        page.driver.switch_to.window(first_window)
    for earlier in reversed(views[:-1]):
        page.back()
        assert view() == earlier
    page.driver.forward()
    page.wait_for_frame()
    assert view() == views[1]


def test_a_link_outlives_its_page_and_says_what_is_missing(show):
    page = show(*toy())
    page.hover(0.9, 4, click=True)
    link = page.driver.current_url
    assert page.fragment() == [("zoom", name) for name in ("one", "entry", "write", "lock")]

    page = show(*named({"a;b": 1, "entry;write;lock": 3}))
    page.open(link)
    assert page.status()[:2] == ["lock", "Total 75.00%, 3 samples"]
    page.open(f"{link}x&event=cycles&pid=77&time=3,1&table=<b>&search=%E0%A4")
    assert page.status()[0] == "write" and page.text("totals").startswith("4 samples")
    assert page.text("notice") == "Not in this page: event cycles, pid 77, time 3,1, zoom lockx, table <b>"


def test_a_typed_link_means_what_it_says(show):
    # The first two are map::operator+ and map::operator[].
    flags = named({"entry;_ZN3mapplEi": 10, "entry;_ZN3mapixEi": 20, "entry;read;copy": 70})
    for path in ("graph.svg", "graph.html"):
        page = show(*flags, path=path)
        page.open(f"{page.address}#search=operator+")
        assert page.text("matched") == "Matched 10.00%"
        page.search("a +b")
        page.driver.refresh()
        assert page.element("search").get_property("value") == "a +b"
    page.open(f"{page.address}#function=read@[kernel.kallsyms]")
    assert (page.status()[0], page.text("notice")) == ("read", "")
    page.open(f"{page.address}#zoom=one&zoom=read&serach=copy")
    assert page.text("notice") == "Not in this page: serach copy, zoom read at that place"


def test_other_spellings_of_a_name(show):
    page = show(*toy())
    assert page.driver.execute_script(
        "const keys = new Keys([{name: 'v1=>v2'}, {name: 'f', object: 'v1=>v2'}, {name: 'f', object: 'libc'}]);"
        "return arguments[0].map(text => keys.meanings(text))", ["v2", "f@v1", "f", "f@v3"]) == [[0], [1], [1, 2], []]
    functions = [{"name": name, "label": name + suffix, "object": dso} for name, suffix, dso in (
        ("v1=>v2", "", ""), ("main", "", "v1=>v2"), ("[unknown]", " (unmapped)", "[unknown]"),
        ("get_unmapped_area", "", "[kernel.kallsyms]"))]
    for text, flags in {"v1": [1, 1, 0, 0], "v2": [1, 1, 0, 0], "unmapped": [0, 0, 1, 1], "map": [0, 0, 0, 1]}.items():
        assert page.driver.execute_script("return matchFunctions(...arguments).flags", functions, text) == flags, text


def test_a_long_name_loses_its_template_arguments_first(show):
    long = "map<" + "pair<int,long>," * 20 + "int>::find"
    page = show(*named({long: 1, "other": 3}), path="graph.svg")
    assert ("map<…>::find", 25) in svg_widths(page)
    page = show(*named({long: 1, "other": 3}))
    page.press("f")
    assert page.table()[1][2] == "map<…>::find" and page.search("map<…>::find") == "Matched 25.00%"
    for name, short in {
        "a<b<c> >::operator<": "a<…>::operator<", "a<b>::operator->": "a<…>::operator->",
        "a<&b::operator> >::operator>>": "a<…>::operator>>", "operator<< <char>": "operator<< <char>",
        "<a<fn() -> b> as c>::d": "<a<…> as c>::d", "io<thread": "io<thread",
    }.items():
        assert page.driver.execute_script("return withoutTemplates(arguments[0])", name) == short


def test_the_table_of_functions_sorts_and_counts_recursion_once(show):
    page = show(*toy(counts={**COUNTS, "entry;lock;read;lock": 100}))
    page.element("list").click()
    assert [row[:3] for row in page.table()] == [
        ["65.00%", "65.00%", "lock"], ["30.00%", "30.00%", "copy"], ["5.00%", "75.00%", "read"],
        ["0.00%", "100.00%", "entry"], ["0.00%", "25.00%", "write"]]
    for column, order in (("Total", "entry read lock copy write"), ("Total", "write copy lock read entry"),
                          ("Function", "copy entry lock read write")):
        page.click("th button", column)
        assert [row[2] for row in page.table()] == order.split()
    assert page.texts("th[aria-sort=ascending]") == ["Function"]

    page.hover(0.95, 3, click=True)
    assert [row[1:3] for row in page.table()][:2] == [["10.00%", "copy"], ["25.00%", "entry"]]
    page.search("o")
    assert [row[2] for row in page.table()] == ["copy", "lock"]
    page.element("rows").send_keys(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.texts("tr[aria-current=true] .label") == ["lock"]


def test_callers_above_and_callees_below(show):
    page = show(*toy(counts={"entry;read;copy;lock": 30, "entry;read;copy": 10, "entry;write;copy;copy": 20,
                             "entry;lock": 40}))
    page.press("f")
    page.click("#rows td", "copy")
    assert page.element("callers").rect["y"] < page.element("callees").rect["y"]
    assert page.status() == ["copy", "Total 60.00%, 60 samples", "Self 30.00%, 30 samples"]
    assert page.names(1, 0.65, 0.68, graph="callers") == ["read", "write"]
    assert page.names(1, 0.3, 0.8, 0.9, graph="callees") == ["copy", "lock", None]
    page.hover(0.5, 1, click=True, graph="callees")
    assert page.status()[:2] == ["lock", "Total 70.00%, 70 samples"]
    assert page.press(Keys.ESCAPE)[0] == "all"
    assert page.press(Keys.UP * 2, "c", Keys.UP)[0] == "one" and ("function", "entry") in page.fragment()


def spike():
    """An hour with two samples a second, and a spike of `lock` in the second after 2700 s."""
    recording = KERNEL.recording()
    samples = [(half * SECOND // 2, "read", 1 + half % 3) for half in range(7200)]
    samples += [(2700 * SECOND + i * SECOND // 50, "lock", 2 + i % 2) for i in range(50)]
    for time, name, period in sorted(samples):
        recording.sample(KERNEL.address(name), KERNEL.address("entry"), time=100 * SECOND + time, period=period)
    recording.write("perf.data")
    return "--kallsyms", KERNEL.write_kallsyms("kallsyms")


def test_a_spike_of_one_second_in_an_hour_can_be_found_and_opened(show):
    flags = spike()
    page = show(*flags)
    assert page.text("last-time") == "3599.6 s"
    tall = page.driver.execute_script(
        "const [strip] = arguments, row = strip.getContext('2d').getImageData(0, 10, strip.width, 1).data;"
        "return [...Array(strip.width).keys()].filter(x => row[4 * x + 3]).map(x => x / strip.width)",
        page.element("strip"))
    assert tall and all(abs(x - 0.75) < 0.005 for x in tall)

    # The strip magnifies a short range, so that the next drag is finer.
    page.drag(0.752, 0.748)
    page.drag(0.48, 0.52)
    start, end = map(float, dict(page.fragment())["time"].split(","))
    assert 2690 < start <= 2700 and 2701 <= end < 2710
    report = ksym("report", "--stdio", "-g", "none", "--no-children", "--sort", "symbol", *flags,
                  "--time", f"{100 + start:.1f},{100 + end - 0.001:.3f}").stdout
    share = re.search(r"([\d.]+%) +\[k\] lock", report)[1]
    assert page.hover(0.3, 3)[::2] == ["lock", f"Total {share} (0.86% of all), 50 samples"]

    page.drag(0.3)
    assert page.text("totals").startswith("7,250 samples")
    page.press(Keys.UP, Keys.UP, Keys.RIGHT)
    assert page.fragment() == [("time", "899.9,1799.8")] and page.text("totals").startswith("1,800 samples")


def test_the_strip_marks_matches_and_is_the_same_from_a_pipe(show):
    flags = toy()
    page = show("--title", "toy", *flags)
    width = page.element("strip").rect["width"]
    plain = page.pixel("strip", int(0.9 * width), 30)
    page.search("lock")
    assert page.pixel("strip", int(0.2 * width), 30) == plain != page.pixel("strip", int(0.9 * width), 30)

    recording = KERNEL.recording()
    for chain, count in COUNTS.items():
        KERNEL.add(recording, chain, count)
    piped = ksym("flamegraph", "-i", "-", "-o", "-", "--title", "toy", *flags, input=recording.as_pipe(), text=False)
    assert piped.stdout == Path("flamegraph.html").read_bytes()


def test_each_slice_has_its_samples_and_their_periods():
    """`read` is in most slices and `write` in few. Times go back and forth, and periods vary widely."""
    rng, recording, samples, periods = random.Random(1), KERNEL.recording(), Counter(), Counter()
    times = [("read", rng.randrange(30 * SECOND)) for _ in range(5000)] + [("read", 0)]
    for name, time in times + [("write", rng.randrange(30 * SECOND)) for _ in range(9)]:
        period = rng.getrandbits(rng.choice((6, 7, 14, 50))) + 1
        recording.sample(KERNEL.address(name), time=100 * SECOND + time, period=period)
        samples[name, time // 10**7] += 1
        periods[name, time // 10**7] += period
    recording.write("perf.data")
    page = ksym("flamegraph", "-o", "-", "--kallsyms", KERNEL.write_kallsyms("kallsyms")).stdout
    numbers = iter(json.loads(re.search(r'json">(.*?)</script>', page, re.S)[1])["activity"]["cells"])
    found = []
    for name in ("read", "write"):
        at = 0
        for _ in range(next(numbers) // 2):
            at += next(numbers)
            found.append(((name, at), next(numbers), next(numbers)))
    assert found == [(cell, samples[cell], periods[cell]) for cell in sorted(samples)]


@pytest.mark.parametrize("refusal", ["", "throw new DOMException('too often', 'SecurityError')"])
def test_the_url_catches_up_after_the_browser_refused_it(show, refusal):
    page = show(*toy())
    page.driver.execute_script(f"history.pushState = history.replaceState = () => {{ {refusal} }}")
    page.press("i", "f")
    assert page.table() and not page.fragment()
    page.driver.execute_async_script(
        "delete history.pushState; setInterval(() => location.hash && arguments[0](), 50)")
    assert page.fragment() == [("inverted", "1"), ("table", "self")]


def test_an_input_method_keeps_its_escape_and_a_class_is_no_capital(show):
    page = show(*named({"entry;ReadPage": 1, "entry;write": 3}))
    page.search(r"^read\S+")
    page.driver.execute_script(
        "arguments[0].dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape', isComposing: true, bubbles: true}))",
        page.element("search"))
    assert page.text("matched") == "Pattern matched 25.00%"


def test_the_graph_follows_the_resolution_of_the_screen(show):
    page = show(*toy())
    width, height = page.driver.execute_script("return [innerWidth, innerHeight]")
    before = page.element("graph").get_property("width")
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                {"width": width, "height": height, "deviceScaleFactor": 2, "mobile": False})
    page.wait_for_frame()
    assert page.element("graph").get_property("width") == 2 * before


def test_samples_without_times_have_no_strip(show):
    recording = KERNEL.recording()
    for name in ("read", "write"):
        recording.sample(KERNEL.address(name), time=0)
    recording.write("perf.data")
    page = show("--kallsyms", KERNEL.write_kallsyms("kallsyms"))
    assert page.text("totals").startswith("2 samples") and not page.element("strip").is_displayed()


def test_kinds_of_code_differ_in_colour_and_unnamed_frames_say_what_to_do(show):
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
    assert next(tip for tip in tips if tip[0] == "[app]")[-2:] == [
        "No name: no file with its symbols was found.",
        "Remedy: add --symfs with a tree that holds the recorded build of this file."]
    assert "--module-path" in next(tip for tip in tips if tip[0] == "[disk]")[-1]
    assert re.findall("[A-Z][A-Za-z ]+", page.text("legend")) == ["User", "Kernel", "Module", "BPF", "Guest", "No name"]
    assert len({page.colour(x / 10 + 0.09, 2) for x in range(1, 10, 2)}) == 5


def test_unmapped_callers_explain_frame_pointers(show):
    recording = KERNEL.recording()
    recording.map("/nowhere/app", 0x1000, 0x1000, pid=1)
    recording.sample(0x1010, 0x77770000, 0x88880000, time=SECOND, mode=USER)
    recording.sample(0x99990000, time=2 * SECOND, pid=2, mode=USER)
    recording.write("perf.data")
    page = show()
    page.hover(0.75, 2)
    assert "-fno-omit-frame-pointer" in page.text("notes") and "--call-graph dwarf" in page.text("notes")
    assert page.hover(0.25, 2)[-1].startswith("Remedy: record again")
    assert sum("frame pointers" in title for title, _ in svg_boxes()) == 2


def test_a_cut_stack_says_how_to_get_the_rest(show, tmp_path):
    sharing.record_program(tmp_path, "-e", "cpu-clock", "--call-graph", "dwarf,64")
    page = show()
    assert page.press("/", "[cut]", Keys.ENTER)[0] == "[cut]"
    assert "--call-graph dwarf,65528" in page.text("notes") and "frame pointers" in page.text("notes")


@pytest.mark.parametrize("width", [1200, 480])
def test_the_figures_stay_readable_beside_a_long_name(show, width):
    long = "std::_Hashtable<" + "std::basic_string<char,std::char_traits<char>>," * 8 + "int>::find"
    flags = named({f"entry;{long}": 5000, "entry": 1000})
    page = show(*flags, "perf.data", "perf.data")
    page.resize(width, 700)
    page.choose("process", "one")
    assert page.hover(0.5, 3)[0] == long and len(page.status()) == 5
    assert page.is_whole("#figures span, #tooltip > *, #controls > :not([hidden]), #show-calls")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") == width
    assert page.element("graph").rect["height"] > 250


def test_a_deep_stack_scrolls(show):
    page = show(*toy(counts={";".join(["entry"] * 3000 + ["lock"]): 1}))
    for height in (600, 800):
        page.resize(1200, height)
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
    page.press(Keys.ESCAPE, "f")
    for name in (HOSTILE[0], HOSTILE[7], "__proto__"):
        page.choose("process", f"{name} ·")
        page.hover(0.5, 1, click=True)
        assert page.fragment() == [("thread", name), ("table", "self"), ("zoom", name)]
        assert re.fullmatch(r"[\w%&=+*.-]+", page.driver.current_url.partition("#")[2], re.ASCII)
    page.choose("process", f"{HOSTILE[2]} ·")
    page.hover(0.5, 1, click=True)
    page.driver.refresh()
    assert page.texts("#choices button") == [HOSTILE[2], f"Under {HOSTILE[2]}"]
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
    assert page.hover(0.2, 3)[2:5] == ["Change +39.80%", "Before 10.00%, 100 samples", "After 49.80%, 498 samples"]
    assert page.hover(0.6, 3)[2] == "Change -30.00%"
    assert page.hover(0.9, 3)[2] == "Change +0.20%, within noise"
    (red, _, blue), fallen, noise = (page.colour(x, 3) for x in (0.3, 0.6, 0.9))
    assert red > blue + 50 and fallen[2] > fallen[0] + 50 and max(noise) - min(noise) < 20
    assert page.search("lock") == "Matched 10.00% → 49.80%"

    page.press(Keys.ESCAPE, "f")
    page.click("th button", "Δ total")
    assert [row[3:5] for row in page.table()][::4] == [["+39.80%", "lock"], ["-30.00%", "read"]]


def test_code_that_has_vanished_is_in_the_default_view(show):
    page = show(*two_boots())
    assert page.hover(0.04, 3)[::2][:2] == ["copy", "Change -10.00%, gone"]
    page.choose("side", "Widths after")
    assert page.names(3, 0.04, 0.49, 0.51) == ["lock", "lock", "read"]
    page.choose("side", "Widths before")
    assert page.names(3, 0.09, 0.11) == ["copy", "lock"]


def test_a_process_that_only_one_recording_has_is_no_noise(show):
    for path, name in (("before.data", "old"), ("after.data", "young")):
        recording = KERNEL.recording()
        recording.comm(3, name)
        KERNEL.add(recording, "entry;read", 75)
        KERNEL.add(recording, "entry;lock", 25, pid=3)
        recording.write(path)
    page = show("--kallsyms", KERNEL.write_kallsyms("kallsyms"), "before.data", "after.data")
    for name, change, sign in (("young", "Change +25.00% of all, new", 1), ("old", "Change -25.00% of all, gone", -1)):
        page.choose("process", name)
        assert page.hover(0.5, 3)[::2][:2] == ["lock", change]
        red, _, blue = page.colour(0.5, 3)
        assert sign * (red - blue) > 50
    page.press(Keys.ESCAPE, "f")
    assert [row[4] for row in page.table()] == ["lock", "entry"]


def test_a_range_without_samples_is_not_compared(show):
    page = show(*spike(), "perf.data", "perf.data")
    page.open(f"{page.address}#time=1.1,1.4")
    assert page.text("base") == "No samples match these choices." and "gone" not in "".join(page.status())


@pytest.mark.parametrize("after, warning, subtitle", [
    ({"entry;read": 9, "write;read": 1}, "", ""),
    ({"write;entry;read": 10}, "few stacks start in the same function as those of before.data", "few stacks start"),
    ({"entry;copy": 10}, "little pairs with before.data", "few functions and threads pair"),
])
def test_a_comparison_says_when_its_stacks_do_not_pair(after, warning, subtitle):
    KERNEL.record("before.data", {"entry;read": 10})
    KERNEL.record("after.data", after)
    result = ksym("flamegraph", "--format", "svg", "-o", "-", "--kallsyms", KERNEL.write_kallsyms("kallsyms"),
                  "before.data", "after.data")
    assert warning in result.stderr and subtitle in result.stdout
    assert ("before.data" in result.stderr) == (" · few " in result.stdout) == bool(warning)


def test_a_recording_without_stacks_gets_a_hint(tmp_path):
    assert "no stacks" not in ksym("flamegraph", *toy()).stderr
    Path("perf.data").unlink()
    sharing.record_program(tmp_path)
    assert "perf.data has no stacks, so no callers are drawn; record with -g" in ksym("flamegraph").stderr


def svg_boxes(*args):
    ksym("flamegraph", "-o", "graph.svg", *args)
    root = ElementTree.parse("graph.svg").getroot()
    assert {element.tag.removeprefix(SVG) for element in root.iter()} == {"svg", "style", "g", "title", "rect",
                                                                          "text", "script"}
    assert len(root.findall(f".//{SVG}script")) == 1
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
    assert "copy (0 samples, 0.00%, -10.00%)" in titles
    assert "write (302 samples, 30.20%, +0.20% within noise)" in titles
    titles = "\n".join(title for title, _ in svg_boxes("--title", HOSTILE[0], *sharing.hostile()))
    assert all(name in titles for name in HOSTILE[:4]) and "no file with its symbols was found" in titles


def svg_widths(page):
    """The label and the share of the width of each frame that is shown."""
    return sorted(map(tuple, page.driver.execute_script(
        "return [...document.querySelectorAll('g')].filter(g => g.getBoundingClientRect().width).map(g =>"
        "[g.lastChild.textContent, Math.round(g.querySelector('rect').width.baseVal.value / 11.76)])")))


def test_the_svg_zooms_and_searches(show):
    page = show(*toy(), path="graph.svg")
    whole = svg_widths(page)
    zoomed = [("copy", 40), ("entry", 100), ("lock", 60), ("one", 100), ("write", 100)]
    page.click("g", "write")
    assert svg_widths(page) == zoomed
    page.press("/", "copy|read")
    page.driver.refresh()
    assert svg_widths(page) == zoomed and page.text("matched") == "Pattern matched 70.00%"
    assert sorted(title.split()[0] for title in page.texts(".match title")) == ["copy", "copy", "read"]
    assert page.search("f(") == "Invalid pattern: unterminated group"
    page.element("reset").click()
    assert svg_widths(page) == whole and len(whole) == 7
    page.back()
    assert svg_widths(page) == zoomed
    assert page.requests() == {page.address}


def test_a_link_to_the_svg_outlives_it(show):
    page = show(*toy(), path="graph.svg")
    page.click("g", "write")
    link = page.driver.current_url
    page = show(*named({"a;b": 1, "entry;write;lock": 3, "z": 1}), path="graph.svg")
    page.open(f"{link}&zoom=copy")
    assert svg_widths(page) == [(name, 100) for name in ("entry", "lock", "one", "write")]
    assert page.text("notice") == "Not in this picture: zoom copy"


def test_a_tall_svg_opens_at_its_root_with_the_controls_in_view(show):
    page = show(*toy(counts={"entry;" + "read;" * 100 + "copy": 1, "entry": 99}), path="graph.svg")
    assert page.is_whole("#search, [data-name=one]")


def test_the_svg_admits_to_frames_that_it_left_out(show):
    page = show(*toy(counts={"entry;read;copy": 7000, "entry;write": 6999, "entry;write;copy": 1, "entry;lock": 1}),
                path="graph.svg")
    assert [page.search(text) for text in ("copy", "entry", "lock")] == [
        "Matched at least 50.00%", "Matched 100.00%", "No match among the drawn frames"]


def test_hostile_names_stay_text_in_the_svg(show):
    page = show(*sharing.hostile(), path="graph.svg")
    assert page.search("<img") == f"Matched {100 / len(HOSTILE):.2f}%"
    page.click("g", f"{HOSTILE[0]} (2 samples")
    assert (HOSTILE[0], 100) in svg_widths(page)
    assert len(page.texts("script")) == 1 and not page.texts("img") and page.requests() == {page.address}


def test_firefox(tmp_path):
    def text(name):
        return firefox.evaluate(f"document.getElementById('{name}').textContent")

    for path in ("graph.html", "graph.svg"):
        ksym("flamegraph", "-o", path, *toy())
    (tmp_path / "profile").mkdir()
    with browser.start_firefox(tmp_path / "profile") as firefox:
        firefox.call("Navigate", url=Path("graph.html").resolve().as_uri())
        assert text("totals") == "100 samples of cpu-clock:HG"
        firefox.press(Keys.UP * 3 + Keys.RIGHT + Keys.ENTER + "/copy")
        firefox.call("Refresh")
        assert (text("name"), text("matched")) == ("write", "Matched 60.00%, 40.00% of the zoom")
        assert firefox.evaluate("(graph => graph.getContext('2d').getImageData(200, graph.height - 9, 1, 1).data[3])"
                                "(document.getElementById('graph'))") > 0
        firefox.drag("#strip", 0.505, 0.995)
        assert text("totals") == "50 samples of cpu-clock:HG"
        firefox.call("Back")
        firefox.press(Keys.TAB + "fc")
        assert text("totals").startswith("100 samples") and "Calls of write" in text("choices")
        assert "20.00%copy" in text("rows")

        firefox.call("Navigate", url=Path("graph.svg").resolve().as_uri())
        firefox.drag("[data-name=write]", 0.5)
        firefox.press("/lock")
        assert text("matched") == "Matched 30.00%"
        assert firefox.evaluate("document.querySelectorAll('.outside').length") == 2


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


def test_an_event_that_only_the_baseline_has_is_named():
    kernel = ToyKernel(["main"])
    kernel.record("after.data", {"main": 1})
    # With PERF_SAMPLE_IDENTIFIER and PERF_SAMPLE_IP: cpu-clock, and page-faults.
    attrs = [record(ATTR, 0, struct.pack("<IIQQQ96xQ", 1, 128, config, 1, 0x10001, config + 1)) for config in (0, 2)]
    samples = [record(SAMPLE, 1, struct.pack("<QQ", config + 1, kernel.address("main"))) for config in (0, 2)]
    Path("before.data").write_bytes(b"".join([struct.pack("<8sQ", b"PERFILE2", 16), *attrs, *samples]))
    warnings = ksym("flamegraph", "before.data", "after.data").stderr
    assert re.findall(r"'([\w-]+).*' is not compared: (\S+)", warnings) == [("page-faults", "after.data")]
    assert "not compared" not in ksym("flamegraph", "-e", "cpu-clock", "before.data", "after.data").stderr


def test_the_wall_clock_gives_times_and_states(show):
    switches.story(marked=True).write()
    page = show("--kallsyms", "kallsyms")
    assert page.text("totals") == "202.000 ms of wall-clock"
    assert page.texts("#legend li") == ["On CPU13.4%", "Both", "Off CPU86.6%", "Sleeping46.0%", "Uninterruptible9.9%",
                                        "Runnable30.7%"]
