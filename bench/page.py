"""Times a flame graph's page in headless Chromium, by a script that is added to a copy of it."""

import json
import os
import re
import tempfile
from pathlib import Path

from harness import WORK, output_of

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1600,1000", *["--no-sandbox"] * (os.geteuid() == 0)]

# Reading a pixel makes the browser finish its drawing.
SCRIPT = """<script>{
const graph = document.getElementById("graph"), search = document.getElementById("search");
const now = () => (graph.getContext("2d").getImageData(0, 0, 1, 1), performance.now() / 1000);
const times = { "open": now() };
const time = (job, action) => {
    const start = now(), before = location.hash;
    action();
    times[job] = location.hash === before ? null : Math.max(times[job] || 0, now() - start);
};
const press = (...keys) => keys.forEach(key => document.dispatchEvent(new KeyboardEvent("keydown", { key })));

for (let depth = 0; depth < 3; depth++)
    time("zoom in or out", () => press("ArrowUp", "Enter"));
time("zoom in or out", () => press("Escape"));
time("search for a letter", () => (search.value = "e", search.dispatchEvent(new Event("input"))));
press("Escape");
time("invert", () => press("i"));
time("list the functions", () => press("f"));
time("choose half the time", () =>
    document.getElementById("strip").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowUp" })));
document.documentElement.textContent = JSON.stringify(times);
}</script>"""


def time_page(page: Path) -> dict[str, float]:
    """Seconds for each job. Opening counts from the start of the navigation."""
    copy = WORK / "timed.html"
    copy.write_text(page.read_text().replace("</body>", SCRIPT + "</body>"))
    with tempfile.TemporaryDirectory(dir=WORK) as profile:
        dump = output_of(["chromium", *FLAGS, f"--user-data-dir={profile}", "--dump-dom", copy.as_uri()])
    found = re.search(r'\{"open":.*\}', dump)
    times: dict[str, float] = json.loads(found[0]) if found else {}
    if not times or None in times.values():
        raise SystemExit(f"bench: {copy} did not respond to its keys: {times}")
    return times
