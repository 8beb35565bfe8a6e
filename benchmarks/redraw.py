"""From a key press on a slider to the new picture, in real JupyterLab and Chromium.

Run `python -m benchmarks.redraw`. It exits with 1 if a slider's median is over the target.
"""

import argparse
import os
import platform
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Locator

from tests.browser.jupyterlab import chromium, control, jupyterlab, widget

TARGET = 200  # milliseconds

# Each widget that has sliders, and those sliders.
CASES = {
    'wb.explore("celu")': ["alpha", "x range", "rtol"],
    'wb.explore(["celu", "softsign", "relu"])': ["alpha", "x range"],
    'wb.explore("celu", dtype="float32", axis="log")': ["alpha"],
    'wb.explore("addn")': ["x range"],
    "wb.ui.tolerance_lab()": ["rtol", "atol"],
    "wb.ui.summation_lab()": ["count"],
}

# Both ends are timed inside the page, so Playwright's own delays are not counted.
_START_CLOCK = """lab => {
    window.redrawn = new Promise(resolve => {
        let start;
        document.addEventListener("keydown", event => start = event.timeStamp,
                                  {once: true, capture: true});
        lab.querySelector("img").addEventListener("load", () => {
            requestAnimationFrame(() => resolve(performance.now() - start));
        }, {once: true});
    });
}"""


def redraw_times(lab: Locator, slider: str, presses: int) -> list[float]:
    """Milliseconds for each press: five to the right, five to the left, and so on."""
    handle, times = control(lab, slider), []
    lab.scroll_into_view_if_needed()
    for k in range(presses):
        lab.evaluate(_START_CLOCK)
        handle.press("ArrowLeft" if k // 5 % 2 else "ArrowRight")
        times.append(float(lab.page.evaluate("window.redrawn")))
        lab.page.wait_for_timeout(150)  # for the kernel to be idle again
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presses", type=int, default=20, help="for each slider")
    presses = parser.parse_args().presses
    if presses < 1:
        parser.error("--presses must be at least 1")
    load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    medians = []
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        jupyterlab(Path(folder), browser) as server,
    ):
        page = server.run("redraw.ipynb", ["import workbench as wb", *CASES])
        print(
            f"{platform.machine()}, {os.cpu_count()} cores{load}; Chromium", server.browser.version
        )
        print("\n| Widget | Slider | Median (ms) | Slowest (ms) |\n|---|---|---|---|")
        for cell, (call, sliders) in enumerate(CASES.items(), 1):
            for slider in sliders:
                times = redraw_times(widget(page, cell), slider, presses)
                medians.append(statistics.median(times))
                print(f"| `{call}` | {slider} | {medians[-1]:.0f} | {max(times):.0f} |", flush=True)
    return int(max(medians) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
