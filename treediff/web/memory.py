"""A memory budget that decoding, fitting and exporting share."""

import ctypes
import io
import math
import platform
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from PIL import Image

from treediff.errors import PictureError
from treediff.geometry import Primitive, Scene, iter_node_paths, list_instance_transforms
from treediff.pictures.decoding import (
    DAMAGED_MESSAGE,
    DECODER_ERRORS,
    TOO_LARGE_MESSAGE,
    Metadata,
    open_image,
)
from treediff.pictures.scale import get_scanner_dpi

# Measured peaks for the most demanding kinds of picture. A scanned part needs a third as much.
FITTING_BYTES_PER_PIXEL = 40
_DECODING_BYTES_PER_PIXEL = 9
_BYTES_PER_PRIMITIVE = 15_000  # while a scene's operators are resolved
_MIN_RESERVATION = 10_000_000  # bytes; a smaller job never waits, so that redraws stay fast


def _release_free_memory() -> None:
    """glibc keeps each thread's freed blocks resident, where other threads cannot reuse them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def estimate_scene_bytes(scene: Scene) -> int:
    """The memory that drawing or exporting `scene` takes, apart from any pixels."""
    paths = (path for path, shape in iter_node_paths(scene) if isinstance(shape, Primitive))
    return _BYTES_PER_PRIMITIVE * sum(len(list_instance_transforms(scene, path)) for path in paths)


class MemoryBudget:
    """A semaphore whose holders each take a number of bytes."""

    def __init__(self, megabytes: float) -> None:
        self.capacity = self.available = round(megabytes * 1e6)
        self._condition = threading.Condition()

    @contextmanager
    def reserve_bytes(self, byte_count: int) -> Iterator[None]:
        """Block until `byte_count` is available. A count over the capacity runs alone."""
        byte_count = min(byte_count, self.capacity) if byte_count >= _MIN_RESERVATION else 0
        with self._condition:
            self._condition.wait_for(lambda: self.available >= byte_count)
            self.available -= byte_count
        try:
            yield
        finally:
            if byte_count:
                _release_free_memory()
            with self._condition:
                self.available += byte_count
                self._condition.notify_all()

    @contextmanager
    def open_picture(self, content: bytes) -> Iterator[tuple[Image.Image, int]]:
        """Reserve memory for an encoded picture, which is reduced if it would exceed the capacity.

        Yields the image, and the factor by which its sides were reduced.
        """
        with _translate_decoder_errors():
            image = open_image(io.BytesIO(content))
        width, height = image.size
        if (decoding_bytes := width * height * _DECODING_BYTES_PER_PIXEL) > self.capacity:
            raise PictureError(
                f"the picture ({width} × {height}) is over the server's limit of "
                f"{self.capacity / _DECODING_BYTES_PER_PIXEL / 1e6:.3g} megapixels: "
                "use treediff solve, or raise --max-memory"
            )
        fitting_bytes = width * height * FITTING_BYTES_PER_PIXEL
        factor = math.ceil(math.sqrt(fitting_bytes / self.capacity))
        with self.reserve_bytes(max(decoding_bytes, fitting_bytes // factor**2)), closing(image):
            if factor > 1:
                with _translate_decoder_errors():
                    _reduce_image(image, factor)
            yield image, factor


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    try:
        yield
    except PictureError:
        raise
    except Image.DecompressionBombError:
        raise PictureError(TOO_LARGE_MESSAGE) from None
    except DECODER_ERRORS as error:
        raise PictureError(DAMAGED_MESSAGE) from error


def _reduce_image(image: Image.Image, factor: int) -> None:
    """Reduce `image` in place, which keeps its format and tags, and adjust a scanner's dpi tag."""
    size = math.ceil(image.width / factor), math.ceil(image.height / factor)
    image.draft(None, size)
    image.thumbnail(size, Image.Resampling.BOX, reducing_gap=None)
    tag = image.info.pop("dpi", None)
    if dpi := tag and get_scanner_dpi(Metadata(dpi=(float(tag[0]), float(tag[1])))):
        image.info["dpi"] = dpi[0] / factor, dpi[1] / factor
