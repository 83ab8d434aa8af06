"""Array types shared by the whole pipeline."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # (height, width, 3) uint8, BGR
Points = NDArray[Any]  # (n, 2) float64; in pixels, 0,0 is the middle of the top-left pixel
Homography = NDArray[Any]  # (3, 3) float64
