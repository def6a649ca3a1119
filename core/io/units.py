"""Units of length, as files' headers spell them."""

_UNIT_UM = {
    "nm": 1e-3, "nanometer": 1e-3,
    "um": 1.0, "µm": 1.0, "μm": 1.0, "\\u00b5m": 1.0, "micron": 1.0, "micrometer": 1.0,
    "mm": 1e3, "millimeter": 1e3,
    "cm": 1e4, "centimeter": 1e4,
    "m": 1e6, "meter": 1e6,
}  # fmt: skip


def micrometres_in(unit: str) -> float:
    """Return the length of a unit in µm, or 0 if it is none that we know."""
    return _UNIT_UM.get(unit.strip().lower().removesuffix("s").replace("metre", "meter"), 0)
