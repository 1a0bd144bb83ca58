"""A server on a thread, test pictures, and a driver for the page."""

import io
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageDraw
from playwright.sync_api import Page, expect

import treediff
from treediff import export
from treediff.web.guard import Limits
from treediff.web.server import Server

TIMEOUT = 120  # seconds; only a failure or kernel compilation takes long
DISC = export.encode(treediff.parse("(Circle 5 8 8)"), ".png")
FLANGE = """(Design 100 80 mm
  (Fill #333333
    (-
      (Rect 50 40 90 70)
      (Circle 10 50 40)
      (Ring 6 50 40 (Circle 3 75 40)))))"""

expect.set_options(timeout=TIMEOUT * 1000)


@contextmanager
def run_server(solver: treediff.Solver, limits: Limits, **arguments) -> Iterator[Server]:
    server = Server(solver, treediff.Options(network=False), limits, **arguments)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    try:
        yield server
    finally:
        server.should_exit = True
        thread.join()


class BlockingSolver(treediff.Solver):
    """Reports one result, and then blocks until it is stopped."""

    def __init__(self) -> None:
        super().__init__()
        self.stop_semaphore = threading.Semaphore(0)
        self.result = super().solve(DISC, network=False)

    def __copy__(self):
        return self

    def solve(self, picture, options=None, *, stopped=bool, improved=None, **settings):
        improved(self.result)
        while not stopped():
            threading.Event().wait(0.005)
        self.stop_semaphore.release()
        return self.result


def encode_picture(image: Image.Image, file_format: str = "PNG", **options) -> bytes:
    image.save(stream := io.BytesIO(), file_format, **options)
    return stream.getvalue()


def create_plate(**options) -> bytes:
    """A 400 x 200 picture of a rectangle from (100, 40) to (340, 160)."""
    image = Image.new("L", (400, 200), 255)
    ImageDraw.Draw(image).rectangle((100, 40, 339, 159), fill=0)
    return encode_picture(image, **options)


def list_circle_points(x: float, y: float, radius: float) -> list[tuple[float, float]]:
    angles = (math.tau * index / 16 for index in range(17))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


def list_rectangle_points(left, top, right, bottom) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]


class Workbench:
    """Drives the page as a user does. Points are in page widths."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.program, self.verdict = page.locator("#program"), page.locator("#verdict")
        self.error = page.get_by_role("alert")

    def open_url(self, url: str) -> None:
        self.page.goto(url)
        self.page.wait_for_selector("[data-ready]")

    def reload_page(self) -> None:
        self.page.wait_for_selector("[data-saved=true]")
        self.open_url(self.page.url)

    def click_button(self, name: str) -> None:
        self.page.get_by_role("button", name=name, exact=True).click()

    def check_radio(self, name: str) -> None:
        self.page.get_by_role("radio", name=name, exact=True).check()

    def to_screen_points(self, points) -> list[tuple[float, float]]:
        box = self.page.locator("#paper").bounding_box()
        return [(box["x"] + x * box["width"], box["y"] + y * box["width"]) for x, y in points]

    def drag_pointer(self, points) -> None:
        first, *rest = self.to_screen_points(points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in rest:
            self.page.mouse.move(*point)
        self.page.mouse.up()

    def click_point(self, x: float, y: float) -> None:
        self.drag_pointer([(x, y)])

    def open_file(self, name: str, content: bytes) -> None:
        self.page.set_input_files("#file", {"name": name, "mimeType": "a/b", "buffer": content})

    def wait_for_program(self) -> treediff.Program:
        self.page.wait_for_selector("#status[aria-busy=false]", timeout=TIMEOUT * 1000)
        assert self.page.text_content("#error") == ""
        return treediff.parse(self.program.input_value(), self.page.input_value("#language"))

    def type_program(self, text: str) -> None:
        self.program.fill(text)
        expect(self.verdict).to_have_text("edited")

    def download_file(self, name: str) -> bytes:
        with self.page.expect_download() as download:
            self.click_button(name)
        return download.value.path().read_bytes()
