"""HTML pages that need no other file, and in which users' text stays text."""

import base64
from typing import Any, Literal

import jinja2
from matplotlib.figure import Figure

from ...base.app_folders import RESOURCES
from .panel import encode_figure, printable

_DPI = 110


def render_page(template: str, **contents: Any) -> bytes:
    """Fill one of the templates in `resources`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES / "templates"),
        autoescape=True,
        trim_blocks=True,
        # Escaping leaves control characters in. A macro's output is `Markup`, and is left alone.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(**contents).encode()


def embed_figure(figure: Figure, kind: Literal["jpeg", "png"] = "jpeg") -> str:
    """Return a figure as the `src` of an image."""
    return (
        f"data:image/{kind};base64,{base64.b64encode(encode_figure(figure, kind, _DPI)).decode()}"
    )
