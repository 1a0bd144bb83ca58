"""The page's latency in headless Chromium, and the server's peak memory under load. Linux only.

python eval/page_latency.py [options of treediff serve]
"""

import io
import json
import math
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from PIL import Image, ImageFilter
from playwright.sync_api import Page, sync_playwright

import treediff
from treediff.web.examples import load_examples

PHOTO_COUNT, STROKE_COUNT, EDIT_COUNT, CLIENT_COUNT = 5, 10, 30, 4
GASKET = treediff.parse(load_examples(["design"])["Gasket"].program)

# Milliseconds from an event to the frame that shows the overlay's next change.
START_TIMER = """(type) => {
    window.latency = new Promise((resolve) => addEventListener(type, ({timeStamp}) => {
        new MutationObserver((_, observer) => {
            observer.disconnect();
            requestAnimationFrame(() => resolve(performance.now() - timeStamp));
        }).observe(document.querySelector("#overlay"), {childList: true});
    }, {once: true, capture: true}));
}"""


@contextmanager
def run_server(options: list[str]) -> Iterator[tuple[str, int]]:
    """Yield its URL and its process id."""
    command = [sys.executable, "-m", "treediff", "serve", "--port=0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            output = ""
            for line in process.stderr or ():
                if match := re.search(r"http://\S+", line):
                    yield match[0], process.pid
                    return
                output += line
            sys.exit(output)
        finally:
            process.terminate()


def create_photo(megapixels: float) -> bytes:
    """A 4:3 JPEG of the gasket example, with blur, uneven light and sensor noise."""
    width = round(math.sqrt(megapixels * 1e6 * 4 / 3))
    image = treediff.render(GASKET, size=1500).convert("RGB").resize((width, width * 3 // 4))
    pixels = np.asarray(image.filter(ImageFilter.BoxBlur(1)), np.float32)
    pixels *= np.linspace(0.7, 0.9, width, dtype=np.float32)[:, None]
    pixels += 3 * np.random.default_rng(0).standard_normal((len(pixels), width, 1), np.float32)
    Image.fromarray(pixels.astype(np.uint8)).save(stream := io.BytesIO(), "JPEG", quality=88)
    return stream.getvalue()


def read_latency(page: Page) -> float:
    latency = page.evaluate("latency")
    page.wait_for_selector("#status[aria-busy=false]")
    return latency


def time_photo(page: Page, photo: bytes) -> float:
    page.evaluate(START_TIMER, "change")
    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo})
    return read_latency(page)


def time_parameter(page: Page, count: int) -> float:
    page.evaluate(START_TIMER, "input")
    page.get_by_label("count").fill(str(count))
    return read_latency(page)


def time_stroke(page: Page, rng: random.Random) -> float:
    """A wobbly ellipse on an empty page."""
    page.click("#clear")
    box = page.locator("#paper").bounding_box()
    assert box
    x_radius, y_radius = rng.uniform(0.15, 0.4), rng.uniform(0.15, 0.4)
    for index in range(33):
        angle, wobble = math.tau * index / 32, rng.gauss(1, 0.01)
        x, y = x_radius * wobble * math.cos(angle), y_radius * wobble * math.sin(angle)
        page.mouse.move(box["x"] + (0.5 + x) * box["width"], box["y"] + (0.5 + y) * box["height"])
        if index == 0:
            page.mouse.down()
    page.evaluate(START_TIMER, "pointerup")
    page.mouse.up()
    return read_latency(page)


def print_latencies(name: str, latencies: list[float]) -> None:
    print(f"{name}: median {statistics.median(latencies):.0f} ms, worst {max(latencies):.0f} ms")


def measure_latencies(url: str) -> None:
    rng, photo = random.Random(0), create_photo(12)
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.goto(url, wait_until="networkidle")
        print_latencies("12-megapixel photo", [time_photo(page, photo) for _ in range(PHOTO_COUNT)])
        page.fill("#program", str(GASKET))
        page.select_option("#shape", label="\N{EM SPACE}Ring")
        counts = [7 + index % 5 for index in range(EDIT_COUNT)]
        print_latencies("parameter change", [time_parameter(page, count) for count in counts])
        print_latencies("pen up", [time_stroke(page, rng) for _ in range(STROKE_COUNT)])


def apply_load(url: str) -> None:
    """Concurrent clients fit an unreduced photo and a reduced one, and export the largest PNG."""
    photos = [create_photo(megapixels) for megapixels in (12.4, 48)]

    def run_client(index: int) -> None:
        with httpx.Client(base_url=f"{url}/api", timeout=600, trust_env=False) as client:
            for photo in photos:
                settings = json.dumps({"page": str(index), "preview": True}).encode()
                response = client.post("fit", content=settings + b"\n" + photo)
                last_record = json.loads(response.text.splitlines()[-1])
                assert response.status_code == 429 or last_record.get("final"), last_record
            program = {"program": str(GASKET), "dsl": "design"}
            client.post("export/png?size=8192", json=program).raise_for_status()

    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        list(executor.map(run_client, range(CLIENT_COUNT)))


def print_memory(name: str, process_id: int) -> None:
    status = Path(f"/proc/{process_id}/status").read_text()
    peak, current = (
        int(value) * 1024e-6 for value in re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status)
    )
    print(f"server memory {name}: {current:.0f} MB, peak {peak:.0f} MB")


def main() -> None:
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with run_server(sys.argv[1:]) as (url, process_id):
        print_memory("at the start", process_id)
        measure_latencies(url)
        apply_load(url)
        print_memory("after the load", process_id)


if __name__ == "__main__":
    main()
