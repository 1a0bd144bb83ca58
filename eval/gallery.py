"""Draw docs/gallery.png: each example picture above the answer that treediff gives for it.

The last column runs the default language model, so it needs the `language` extra.
"""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

import treediff

ROOT = Path(__file__).parent.parent
CELL_WIDTH, CELL_HEIGHT, CAPTION_HEIGHT = 320, 240, 34
INSTRUCTION = "use ten bolt holes"


def draw_cell(
    sheet: Image.Image, column: int, row: int, picture: Image.Image, caption: str
) -> None:
    left, top = column * CELL_WIDTH, row * (CELL_HEIGHT + CAPTION_HEIGHT)
    picture = ImageOps.contain(picture.convert("RGBA"), (CELL_WIDTH - 16, CELL_HEIGHT - 8))
    x, y = (CELL_WIDTH - picture.width) // 2, (CELL_HEIGHT - picture.height) // 2
    sheet.paste(picture, (left + x, top + CAPTION_HEIGHT + y), picture)
    position = left + CELL_WIDTH / 2, top + CAPTION_HEIGHT / 2
    ImageDraw.Draw(sheet).text(position, caption, "black", ImageFont.load_default(17), anchor="mm")


def main() -> None:
    sheet = Image.new("RGB", (4 * CELL_WIDTH, 2 * (CELL_HEIGHT + CAPTION_HEIGHT)), "white")
    captions = {
        "gasket.jpg": "A scan (simulated)",
        "logo.png": "A logo",
        "sketch.jpg": "A photo of a sketch (simulated)",
    }
    programs = []
    for column, (name, caption) in enumerate(captions.items()):
        result = treediff.solve(ROOT / "examples" / name, time=60)
        programs.append(result.program)
        draw_cell(sheet, column, 0, Image.open(ROOT / "examples" / name), caption)
        caption = f"{result.verdict}, {result.primitives} primitives"
        draw_cell(sheet, column, 1, treediff.render(result.program, size=900), caption)
    edited = treediff.edit(programs[0], INSTRUCTION).program
    draw_cell(sheet, 3, 0, treediff.render(programs[0], size=900), "An edit in words")
    draw_cell(sheet, 3, 1, treediff.render(edited, size=900), f'"{INSTRUCTION}"')
    sheet.quantize(128, dither=Image.Dither.NONE).save(ROOT / "docs/gallery.png", optimize=True)


if __name__ == "__main__":
    main()
