"""Anti-aliasing on a turned grid, in which no two samples of a pixel share a row or a column."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

#: In pixels. A Gaussian this wide matches Cycles' pixel filter.
FILTER_SIGMA = 0.417


@dataclass(frozen=True)
class Lattice:
    """The samples under a window of the image. Every pixel's centre is one of them."""

    #: (2, 3) from image coordinates to the grid's, in which sample (0, 0) covers [0, 1) x [0, 1).
    from_image: np.ndarray
    width: int
    height: int
    window: tuple[int, int, int, int]

    @classmethod
    def over(cls, window: tuple[int, int, int, int], pixels: np.ndarray, step: tuple[int, int]) -> "Lattice":
        """Just large enough for the image points (2, N). A `step` of (a, b) gives a*a + b*b samples a pixel."""
        turn = np.array([[step[0], step[1]], [-step[1], step[0]]], float)
        turned = turn.astype(pixels.dtype) @ (pixels - 0.5)
        x0, y0, x1, y1 = window
        corners = turn @ np.array([[x0, x0, x1, x1], [y0, y1, y0, y1]]) - turn.sum(axis=1, keepdims=True) / 2
        rim = math.ceil(1.5 * math.hypot(*step))
        low = np.floor(np.maximum(turned.min(axis=1), corners.min(axis=1))) - rim
        high = np.ceil(np.minimum(turned.max(axis=1), corners.max(axis=1))) + rim
        width, height = np.maximum(high - low + 1, 1).astype(int).tolist()
        return cls(np.c_[turn, 0.5 - low - turn.sum(axis=1) / 2], width, height, window)

    @property
    def from_window(self) -> np.ndarray:
        """(2, 3) from the column and row of a pixel in the window to those of the sample at its centre."""
        first = self.from_image @ [self.window[0] + 0.5, self.window[1] + 0.5, 1] - 0.5
        return np.c_[self.from_image[:, :2], first]

    def resolve(self, samples: np.ndarray) -> np.ndarray:
        """Filter (height, width) samples into the window's pixels."""
        sigma = FILTER_SIGMA * math.hypot(*self.from_image[0, :2])
        smooth = cv2.GaussianBlur(samples, (2 * math.ceil(2.5 * sigma) + 1,) * 2, sigma)
        x0, y0, x1, y1 = self.window
        return cv2.warpAffine(
            smooth, self.from_window, (x1 - x0, y1 - y0), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        )
