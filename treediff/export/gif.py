"""GIF files: a result's steps beside its picture, or a chain of edits."""

import io
import re
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from treediff.export.panels import FAINT, MISSING
from treediff.export.subjects import Subject, is_result
from treediff.export.trace_frames import TraceFrame, create_answer_frame, list_trace_frames

_DEFAULT_PANEL, _MIN_PANEL, _MAX_PANEL = 224, 160, 512  # px; every frame is held in memory
_GAP, _LINE_HEIGHT = 16, 20  # px
_MAX_TEXT_LINES = 6
_MAX_STEP_MS, _MIN_STEP_MS, _TOTAL_MS, _FINAL_MS = 800, 100, 12_000, 2500
_TEXT_COLOR, _CAPTION_COLOR, _BORDER_COLOR, _MARK_COLOR = "#0f172a", "#64748b", "#cbd5e1", "#fde68a"


class _Word(NamedTuple):
    left: float
    line: int
    text: str
    changed: bool


def encode_gif(subject: Subject, size: int | None = None) -> bytes:
    frames = list_trace_frames(subject)
    if is_result(subject):
        frames.append(create_answer_frame(subject))
    renderer = _FrameRenderer(frames, min(max(size or _DEFAULT_PANEL, _MIN_PANEL), _MAX_PANEL))
    first, *others = map(renderer.render_frame, range(len(frames)))
    step_ms = min(_MAX_STEP_MS, max(_MIN_STEP_MS, _TOTAL_MS // len(frames)))
    stream, durations = io.BytesIO(), [step_ms] * len(others) + [_FINAL_MS]
    first.save(stream, "GIF", append_images=others, duration=durations if others else 0, loop=0)
    return stream.getvalue()


class _FrameRenderer:
    """Lays out frames of one size: a heading, the panels, the text and a progress bar."""

    def __init__(self, frames: list[TraceFrame], panel_size: int) -> None:
        self.frames, self.panel_size = frames, panel_size
        self.font, self.heading_font = ImageFont.load_default(13), ImageFont.load_default(17)
        panel_count = len(frames[0].render_panels(_MIN_PANEL))
        self.width = max(panel_count, 2) * (panel_size + _GAP) + _GAP
        self.top = top = _GAP + 3 * _LINE_HEIGHT // 2
        if panel_count == 1:  # the text is beside a single panel, and under several
            self.text_origin = panel_size + 2 * _GAP, top
            self.max_lines = panel_size // _LINE_HEIGHT
        else:
            self.text_origin = _GAP, top + panel_size + 3 * _LINE_HEIGHT // 2
            self.max_lines = _MAX_TEXT_LINES
        self.words = list(map(self._wrap_text, frames))
        line_count = 1 + max(words[-1].line for words in self.words)
        text_bottom = self.text_origin[1] + line_count * _LINE_HEIGHT
        self.height = max(text_bottom, top + panel_size + _LINE_HEIGHT) + _GAP

    def _wrap_text(self, frame: TraceFrame) -> list[_Word]:
        """A node's own text is not split, unless it is longer than a line."""
        words, left, line = list[_Word](), 0.0, 0
        max_width, measure = self.width - _GAP - self.text_origin[0], self.font.getlength
        for run in frame.text_runs:
            for node_text in re.findall(r"\(?[^(]+|\(", re.sub(r"\s+", " ", run.text)):
                fits_line = measure(node_text) <= max_width
                for text in [node_text] if fits_line else re.split("( )", node_text):
                    if left + measure(text.rstrip()) > max_width:
                        if line + 1 == self.max_lines:
                            return [*words, _Word(left, line, "...", False)]
                        left, line = 0.0, line + 1
                    words.append(_Word(left, line, text, run.changed))
                    left += measure(text)
        return words

    def render_frame(self, index: int) -> Image.Image:
        frame, image = self.frames[index], Image.new("RGB", (self.width, self.height), "white")
        draw, size, top = ImageDraw.Draw(image), self.panel_size, self.top
        draw.text((_GAP, _GAP), frame.title, _TEXT_COLOR, self.heading_font)
        facts = [f"{len(frame.missing)} missing"] if frame.missing else []
        facts += [f"{frame.number_count} numbers"] if frame.number_count else []
        facts += [] if frame.score is None else [f"score {frame.score:.3f}"]
        corner = self.width - _GAP, _GAP
        draw.text(corner, ", ".join(facts), _CAPTION_COLOR, self.heading_font, anchor="ra")
        for column, (caption, panel) in enumerate(frame.render_panels(size).items()):
            left = _GAP + column * (size + _GAP)
            image.paste(panel, (left, top))
            draw.rectangle((left - 1, top - 1, left + size, top + size), outline=_BORDER_COLOR)
            position = left + size / 2, top + size + 4
            draw.text(position, caption, _CAPTION_COLOR, self.font, anchor="ma")
        for word in self.words[index]:
            x, y = self.text_origin[0] + word.left, self.text_origin[1] + word.line * _LINE_HEIGHT
            if word.changed:
                right = x + self.font.getlength(word.text)
                draw.rectangle((x, y, right, y + _LINE_HEIGHT - 3), _MARK_COLOR)
            draw.text((x, y), word.text, _TEXT_COLOR, self.font)
        for color, fraction in ((FAINT, 1), (MISSING, (index + 1) / len(self.frames))):
            draw.rectangle((0, self.height - 4, fraction * self.width, self.height), color)
        return image.quantize(dither=Image.Dither.NONE)
