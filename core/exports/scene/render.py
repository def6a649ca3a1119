"""Drawing a scene with numpy alone, so that it needs no OpenGL, graphics card or display.

A pixel is one integer, with its depth above its 24 bits of colour. The smallest is thus the
nearest, and `np.minimum.at` is the whole depth test.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from ...atlas.volume import Atlas
from ...base.progress import Progress, silent
from ...base.types import Array, Points, Size
from .camera import Camera
from .legend import draw_legend
from .meshes import Mesh
from .parts import Cloud, Colour, Rod, Scene, Sheet, Surface
from .raster import rasterise

DARK, LIGHT = (16, 17, 19), (255, 255, 255)
_DEPTHS = 2**22
_LIGHT_FROM = np.array([-0.35, -0.5, -0.79], np.float32)
OPACITIES = {
    "site": (0.8, 0.95),
    "domain": (0.55, 0.85),
    "structure": (0.3, 0.75),
    "atlas": (0.05, 0.55),
}
"""Of a surface face on, and edge on. They are drawn in this order, the innermost first."""
_FACES_AT_ONCE = 40_000
_MOST_DRAFT_CELLS = 250_000


def render(
    scene: Scene,
    camera: Camera,
    size: Size,
    background: Colour = LIGHT,
    fineness: float = 2,
    progress: Progress = silent,
) -> Image.Image:
    """Return the picture of a scene, with its legend, its directions and a scale bar.

    It is drawn `fineness` times as large and then resized. Under 1 it is a draft, for a view that
    is turning, and has coarser meshes too.
    """
    width, height = (max(round(side * fineness), 1) for side in size)
    frame = _Frame(scene.atlas, camera, (width, height), background, fineness < 1)
    clouds = scene.parts_of(Cloud)
    cells = sum(len(cloud.points) for cloud in clouds)
    # Many cells are drawn small, or the nearest would hide the rest.
    radius = np.clip(0.3 / np.sqrt(cells + 1), 0.001, 0.004) * min(width, height) * camera.zoom**0.4
    stride = cells // _MOST_DRAFT_CELLS + 1 if frame.is_draft else 1
    for cloud in clouds:
        progress(0, "Drawing the cells")
        frame.draw_balls(cloud.points[::stride], cloud.colour, radius)
    if rods := scene.parts_of(Rod):
        frame.draw_rods(rods)
    for sheet in scene.parts_of(Sheet):
        progress(0.25, "Drawing the sections")
        frame.draw_sheet(sheet)
    surfaces = scene.parts_of(Surface)
    surfaces.sort(key=lambda each: (list(OPACITIES).index(each.kind), -frame.depth_of(each.mesh)))
    for index, surface in enumerate(surfaces):
        progress(0.5 + 0.5 * index / len(surfaces), "Drawing")
        frame.draw_surface(surface)
    resampling = Image.Resampling.BILINEAR if frame.is_draft else Image.Resampling.LANCZOS
    picture = frame.picture().resize(size, resampling)
    draw_legend(picture, scene, camera, background)
    return picture


class _Frame:
    """A picture in the making. Opaque parts go first, and see-through ones are blended over."""

    def __init__(
        self, atlas: Atlas, camera: Camera, size: Size, background: Colour, is_draft: bool
    ) -> None:
        self.size, self.is_draft, self._background = size, is_draft, background
        self._axes = camera.axes(atlas).astype(np.float32)
        self._scale = camera.pixels_a_um(atlas, size)
        self._depths_a_um = _DEPTHS / (2 * float(np.linalg.norm(atlas.extent_um)))
        scales = np.array([self._scale, self._scale, self._depths_a_um])
        middle = [*(np.subtract(size, 1) / 2 + np.multiply(camera.shift, self._scale)), _DEPTHS / 2]
        self._matrix = (self._axes * scales[:, None]).astype(np.float32)
        self._offset = (middle - self._matrix @ atlas.centre_um).astype(np.float32)[:, None]
        self._pixels = np.full(size[0] * size[1], _DEPTHS << 24 | int(_pack(background)), np.int64)
        self._layer = np.full(len(self._pixels), _DEPTHS << 8, np.int32)

    def project(self, points: Points) -> Array:
        """Return the x, y and depth of (n, 3) points, as (3, n)."""
        return np.asarray(self._matrix @ points.T.astype(np.float32, copy=False) + self._offset)

    def depth_of(self, mesh: Mesh) -> float:
        """Return roughly how far away a mesh is."""
        return float(self.project(mesh.vertices[::50])[2].mean())

    def picture(self) -> Image.Image:
        """Return what has been drawn."""
        return Image.frombytes(
            "RGB", self.size, self._pixels.astype("<u4").tobytes(), "raw", "BGRX"
        )

    def draw_balls(self, centres: Points, colour: Colour, radius: float) -> None:
        """Draw lit spheres with a radius in pixels. Far ones fade towards the background."""
        x, y, depth = np.rint(self.project(centres)).astype(np.intp)
        (width, height), reach = self.size, int(radius + 0.25)
        seen = (x >= reach) & (x < width - reach) & (y >= reach) & (y < height - reach)
        pixels, depth = (y * width + x)[seen], np.clip(depth[seen], 0, _DEPTHS - 1)
        distances, keys = depth * 256 // _DEPTHS, depth << 24
        haze = np.clip(np.linspace(-1, 1.6, 256), 0, 0.6)[:, None]
        for down, across in np.ndindex(2 * reach + 1, 2 * reach + 1):
            offset = np.array([across - reach, down - reach]) / (radius + 0.25)
            if (nearness := 1 - offset @ offset) >= 0:
                light = np.append(offset, -np.sqrt(nearness)) @ _LIGHT_FROM
                shades = _pack(_lit(colour, light) * (1 - haze) + haze * self._background)
                bulge = int(np.sqrt(nearness) * radius / self._scale * self._depths_a_um) << 24
                moved = pixels + ((down - reach) * width + across - reach)
                np.minimum.at(self._pixels, moved, keys + (shades - bulge)[distances])

    def draw_rods(self, rods: list[Rod]) -> None:
        """Draw tracks as rows of spheres that merge, with larger ones for their marks.

        They cover even the cells in front of them, among which they would else be lost.
        """
        before, self._pixels = self._pixels, np.full_like(self._pixels, _DEPTHS << 24)
        radius = max(0.0045 * min(self.size), 1)
        for rod in rods:
            if len(rod.ends):
                steps = int(np.linalg.norm(rod.ends[1] - rod.ends[0]) * self._scale) + 2
                line = np.linspace(rod.ends[0], rod.ends[1], min(steps, 50_000))
                self.draw_balls(line, rod.colour, radius)
            self.draw_balls(rod.marks, rod.colour, 1.7 * radius)
        self._pixels = np.where(self._pixels < _DEPTHS << 24, self._pixels, before)

    def draw_sheet(self, sheet: Sheet) -> None:
        """Draw a section's tissue, from either side."""
        rows, columns = sheet.picture.shape[:2]
        texels = sheet.texels
        places = (sheet.places * (columns - 0.01, rows - 0.01)).T.astype(np.float32)
        vertices = np.vstack([self.project(sheet.mesh.vertices), places])
        for pixels, (depth, x, y) in self._fragments(vertices, sheet.mesh.faces):
            colours = texels.take(y.astype(np.intp) * columns + x.astype(np.intp), mode="clip")
            # A clear texel's high bits put it behind the background.
            np.minimum.at(self._pixels, pixels, depth.astype(np.int64) << 24 | colours)

    def draw_surface(self, surface: Surface) -> None:
        """Blend a solid's nearest face over all that lies behind it."""
        mesh = surface.mesh.draft if self.is_draft else surface.mesh
        is_atlas = surface.kind == "atlas"
        # The atlas is lit from the eye, so that it shows as a rim and hides little.
        towards_light = -self._axes[2] if is_atlas else _LIGHT_FROM @ self._axes
        light = 254 * np.clip(mesh.normals @ towards_light, 0, 1) + 0.5
        vertices = np.vstack([self.project(mesh.vertices), light])
        faces = mesh.faces[mesh.face_vectors @ self._axes[2] < 0]
        for pixels, (depth, shade) in self._fragments(vertices, faces):
            shades = np.clip(shade, 0, 255).astype(np.int32)
            np.minimum.at(self._layer, pixels, depth.astype(np.int32) << 8 | shades)
        pixels = np.flatnonzero(self._layer < _DEPTHS << 8)
        nearest, under = self._layer[pixels], self._pixels[pixels]
        self._layer[pixels] = _DEPTHS << 8

        levels, (face_on, edge_on) = np.linspace(0, 1, 256), OPACITIES[surface.kind]
        opacities = face_on + (edge_on - face_on) * (1 - levels) ** 2
        tints = surface.colour if is_atlas else _lit(surface.colour, levels[:, None])
        shades, clear = nearest & 255, (256 * (1 - opacities)).astype(np.int64)
        through = clear[shades]
        # Red and blue are scaled in one product, since the green between them leaves room.
        kept = (under & 0xFF00FF) * through & 0xFF00FF00 | (under & 0xFF00) * through & 0xFF0000
        blend = under & ~0xFFFFFF | (kept >> 8) + _pack(opacities[:, None] * tints)[shades]
        self._pixels[pixels] = np.where(nearest >> 8 <= under >> 24, blend, under)

    def _fragments(self, vertices: Array, faces: Array) -> Iterator[tuple[Array, list[Array]]]:
        for start in range(0, len(faces), _FACES_AT_ONCE):
            yield rasterise(vertices, faces[start : start + _FACES_AT_ONCE], self.size)


def _lit(colour: Colour, light: Array) -> Array:
    """Return a colour with its shade and its highlight, for the cosine of the light's angle."""
    light = np.maximum(light, 0)
    return np.asarray(np.minimum(np.multiply(colour, 0.45 + 0.6 * light) + 45 * light**20, 255))


def _pack(colours: Array | Colour) -> Array:
    return np.asarray(np.asarray(colours).astype(np.int64) @ (1 << 16, 1 << 8, 1))
