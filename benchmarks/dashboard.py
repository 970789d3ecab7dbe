"""The dashboard in a browser: its size, the time to open it, and the time to answer a filter."""

import time
from pathlib import Path
from statistics import median

from adventureworks_assets_tests.support.servers import browser_page
from benchmarks.harness import fresh, ours, scaled

VIEWS = ["Overview", "Products and returns", "Customers", "Territories"]
# Up to the frame after the change, so that layout and painting count.
_CHOOSE = """async ([id, index]) => {
    const control = document.getElementById(id), started = performance.now();
    control.selectedIndex = index;
    control.dispatchEvent(new Event("change"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - started) / 1000;
}"""
_DRAWN = "document.body?.dataset.shows !== undefined"


def dashboard(scale: int) -> None:
    project = fresh("dashboard", scaled(scale))
    ours(project, "run")
    print(f"x{scale} dashboard: {timings(project.lake / 'dashboard.html')}", flush=True)


def timings(path: Path) -> str:
    openings, answers = [], {}
    with browser_page() as blank:
        for _ in range(5):
            # A context of its own has no compiled script from the last time.
            page = blank.context.browser.new_page(viewport=blank.viewport_size)
            started = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_function(f"() => {_DRAWN}")
            openings.append(time.perf_counter() - started)
            if len(openings) < 5:
                page.close()
        for view in VIEWS:
            page.get_by_role("link", name=view).click()
            choices = [
                (name, index) for index in (1, 2, 0) for name in ("period", "category", "subcategory", "country")
            ]
            answers[view] = [page.evaluate(_CHOOSE, choice) for choice in choices]
    filters = ", ".join(f"{view} {median(times):.3f} s (at most {max(times):.3f})" for view, times in answers.items())
    return f"{path.stat().st_size / 1e6:.2f} MB, opens in {median(openings):.2f} s; a filter: {filters}"
