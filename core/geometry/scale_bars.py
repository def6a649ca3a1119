"""Round lengths for scale bars, on screen and in figures."""

import math


def scale_bar(per_screen_pixel: float, unit: str, longest: float = 110) -> tuple[float, str]:
    """Return the screen length and the text of the longest bar with a round value that fits."""
    limit = per_screen_pixel * longest
    decade = 10 ** math.floor(math.log10(limit))
    length = max(step for step in (1, 2, 5) if step * decade <= limit * (1 + 1e-9)) * decade
    text = f"{length / 1000:g} mm" if unit == "µm" and length >= 1000 else f"{length:g} {unit}"
    return length / per_screen_pixel, text
