import html
import json
import os
import re
import shutil
import subprocess

import pytest

from autotune.report.compare.comparison import compare
from autotune.report.page.html import write_html
from tests.report.support import table

NAME = '<img src=x onerror="document.title=1">' + "W" * 80
SHAPES = {
    "line": {"default": 30, "8": 20, "64": 10, "3": "wrong"},
    "plane": {"default": 30, "8x1": 20, "64x4": 10, "3x3": "wrong"},
    "cube": {"default": 30, "8x1x1": 20, "16x4x2": 10, "3x3x3": "wrong"},
}
PROBE = """<pre id="found"></pre><script>
const views = [...document.querySelectorAll("iframe")];
onload = () => found.textContent = JSON.stringify(views.map(f => {
  const page = f.contentDocument;
  const drawn = style => [...page.querySelectorAll(".chart " + style)]
    .filter(mark => mark.getBBox().width > 0).length;
  return {
    overflow: page.documentElement.scrollWidth - f.contentWindow.innerWidth,
    first: page.querySelector("h2").textContent,
    device: page.querySelector("figcaption b").textContent,
    foreign: page.querySelectorAll("img, script").length,
    marks: [".area", ".winner", ".default", ".rejected", ".line"].map(drawn),
  };
}));
</script>"""


def page(tmp_path, *tables):
    write_html(compare(tables), tmp_path / "page.html")
    return (tmp_path / "page.html").read_text(encoding="utf-8")


def every_shape():
    return [
        table(device, outcomes, kernel=kernel, driver_choice=list(outcomes)[1])
        for device in (NAME, "B")
        for kernel, outcomes in SHAPES.items()
    ]


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    text = page(tmp_path, *every_shape())
    assert "<img" not in text and "&lt;img" in text
    assert not re.search(r'https?:|url\(|@import|href="(?!#|data:)', text)


def test_a_large_problem_gives_a_small_page(tmp_path):
    outcomes = {f"{x}x{y}": x + y for x in range(1, 101) for y in range(1, 51)}
    text = page(tmp_path, table("A", outcomes))
    assert "5,000 tried" in text
    assert len(text) < 300_000


@pytest.mark.parametrize(
    "outcomes", [{"default": 1}, {"1": 1}, {"8x8": "wrong", "4x2": "crashed"}, {"default": "wrong"}]
)
def test_a_run_with_little_to_draw(tmp_path, outcomes):
    text = page(tmp_path, table("A", outcomes))
    assert "blur 1024" in text
    assert not re.search(r"\bnan\b", text)


def test_in_a_browser_at_laptop_and_phone_width(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on PATH")
    text = html.escape(page(tmp_path, *every_shape()))
    # Frames, because a headless window cannot be as narrow as a phone.
    frames = "".join(f'<iframe width={width} srcdoc="{text}"></iframe>' for width in (1280, 360))
    probe = tmp_path / "probe.html"
    probe.write_text(f'<meta charset="utf-8">{frames}{PROBE}', encoding="utf-8")
    flags = ["--headless", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [browser, *flags, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    laptop, phone = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', dom)[1]))
    for found in (laptop, phone):
        assert found.pop("overflow") <= 0
        assert found == {"first": "Summary", "device": NAME, "foreign": 0, "marks": [8, 8, 8, 8, 2]}
