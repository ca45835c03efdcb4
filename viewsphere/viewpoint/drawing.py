"""Estimates drawn on their picture."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from viewsphere.views.camera import Camera

_COLOURS = ("#ffd400", "#00e5ff", "#ff5cd6", "#7dff4f", "#ff8a1f", "#b59bff")
_LEAST_WIDTH, _LONGEST_SIDE, _BAR, _MOST_BARS = 400, 1600, 16, 8


def front_direction(azimuth: float, elevation: float, tilt: float) -> np.ndarray:
    """Where the object's front points, as right, down and away from the camera."""
    return Camera(azimuth, 90 - elevation, tilt).world_to_camera[:3, :3] @ [0, -1, 0]


def draw_estimates(
    image: Image.Image, boxes: np.ndarray, names: np.ndarray, estimates: np.ndarray, chances: np.ndarray
) -> Image.Image:
    """Each box with an arrow, and below the picture a bar of the (N, 360) chances of each azimuth."""
    scale = min(max(1, _LEAST_WIDTH / image.width), _LONGEST_SIDE / max(image.size))
    image = image.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BICUBIC)
    bars, font = min(len(boxes), _MOST_BARS), ImageFont.load_default(12)
    sheet = Image.new(
        "RGB", (max(image.width, _LEAST_WIDTH), image.height + (_BAR + 3) * bars + 16 * bool(bars)), "white"
    )
    pen, on_image = ImageDraw.Draw(sheet), ImageDraw.Draw(image)
    left, width = _BAR + 4, sheet.width - _BAR - 8
    for number, (box, name, estimate) in enumerate(zip(boxes * scale, names, estimates, strict=True)):
        colour = _COLOURS[number % len(_COLOURS)]
        on_image.rectangle(box.tolist(), outline=colour, width=2)
        _arrow(on_image, box, front_direction(*estimate[:3]), colour)
        text, corner = f"{name} {estimate[0]:.0f}° ({100 * estimate[3]:.0f}%)", (box[:2].clip(min=0) + 3).tolist()
        on_image.text(corner, text, colour, font, stroke_width=2, stroke_fill="black")
        if number < bars:
            top = image.height + 3 + (_BAR + 3) * number
            shades = (255 - 255 * chances[number] / chances[number].max()).astype(np.uint8)
            sheet.paste(Image.fromarray(shades[None]).resize((width, _BAR), Image.Resampling.NEAREST), (left, top))
            pen.rectangle((0, top, _BAR, top + _BAR), colour)
            pen.rectangle((left, top, left + width, top + _BAR), outline="grey")
            pen.line([(x := left + width * estimate[0] / 360, top), (x, top + _BAR)], "blue", 3)
    for angle, anchor in zip(range(0, 361, 90), ("ld", "md", "md", "md", "rd") * bool(bars), strict=False):
        pen.text((left + width * angle / 360, sheet.height), f"{angle}°", "black", font, anchor)
    sheet.paste(image)
    return sheet


def _arrow(pen: ImageDraw.ImageDraw, box: np.ndarray, front: np.ndarray, colour: str) -> None:
    """It shortens as it points along the line of sight. Its foot is filled if it points towards the camera."""
    foot, reach = (box[:2] + box[2:]) / 2, 0.45 * (box[2:] - box[:2]).max()
    tip, along = foot + reach * front[:2], front[:2] / max(float(np.hypot(*front[:2])), 1e-6)
    barbs = [tip - 9 * along + side * 6 * along[::-1] * [-1, 1] for side in (-1, 1)]
    for fill, width in (("black", 5), (colour, 3)):
        pen.line(np.ravel([foot, tip, barbs[0], tip, barbs[1]]).tolist(), fill, width)
    pen.circle(foot.tolist(), 5, colour if front[2] < 0 else "black", colour, 2)
