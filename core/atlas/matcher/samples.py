"""The points of a section that the matcher compares with the atlas."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask, Points
from ...geometry.fuzzy import fuzzy_cmeans
from ..tissue.segmentation import Tissue

RADIUS_PX = 60
_STAIN_SAMPLES = 3000


@dataclass(frozen=True)
class Samples:
    """Patches of a section's texture, and points on its outline, at one amount of blur.

    Attributes
    ----------
    inner
        (patches, points, 2) positions.
    texture
        (patches, points) grey values less their trend, with a length of at most 1 in each patch.
    trends
        (patches, points, 3) orthonormal vectors that span a linear trend over each patch.
    orientations
        (2, patches * points) orientation of the grey value's gradient, as a doubled angle.
    outward
        The outline's unit normal at each of the `outline` positions.
    """

    inner: Array
    texture: Array
    trends: Array
    orientations: Array
    outline: Points
    outward: Points


class SampledSection:
    """A section's tissue, centred on its centroid and measured in root-mean-square radii.

    That frame makes every setting of the matcher independent of the picture's size.
    """

    def __init__(self, tissue: Tissue) -> None:
        self.tissue = tissue
        full = tissue.from_full.backward(np.argwhere(tissue.mask)[:, ::-1].astype(float))
        centre = full.mean(axis=0)
        radius = float(np.sqrt(np.square(full - centre).sum(axis=1).mean()))
        self.from_full = np.array([[1, 0, -centre[0]], [0, 1, -centre[1]], [0, 0, radius]]) / radius
        """The 3 x 3 map from full-resolution pixels to this frame."""
        self.points: Points = ((full - centre) / radius)[:: max(1, len(full) // 4000)]
        """Points spread evenly over the tissue."""

        margin = 0.3
        self._corner = self.points.min(axis=0) - margin
        width, height = ((np.ptp(self.points, axis=0) + 2 * margin) * RADIUS_PX).astype(int)
        grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
        pixels = tissue.from_full.forward(self.from_raster(grid) * radius + centre)
        shrink = radius * tissue.grey.shape[1] / tissue.size[0] / RADIUS_PX

        def resample(image: Array, outside: float = 0) -> Array:
            smooth = ndimage.gaussian_filter(image.astype("f4"), 0.5 * max(shrink - 1, 0))
            at = [pixels[..., 1], pixels[..., 0]]
            return np.asarray(ndimage.map_coordinates(smooth, at, order=1, cval=outside))

        self.cover = resample(tissue.mask)
        """How much of each raster pixel is tissue."""
        damaged = np.zeros_like(tissue.mask) if tissue.damaged is None else tissue.damaged
        self.unknown: Mask = resample(damaged, outside=1) > 0.5
        """Where the picture says nothing: painted out, or beyond its edge."""
        mask = self.cover > 0.5
        # Pale fibre tracts and ventricles fall out of the mask, but they are texture to match.
        closed = ndimage.distance_transform_edt(~mask) <= 0.04 * RADIUS_PX
        closed = ndimage.distance_transform_edt(ndimage.binary_fill_holes(closed))
        self.solid: Mask = ((closed > 0.04 * RADIUS_PX + 0.5) | mask) & ~self.unknown
        self.grey = resample(tissue.grey)
        self.channels = [self.grey]
        """Each channel of a crop on the same raster. A whole section has only its stain."""
        if tissue.crop_pixel_um:  # Its edge is not the tissue's, and must not show as one.
            nearest = tuple(ndimage.distance_transform_edt(self.cover < 0.95, None, False, True))
            self.grey = self.grey[nearest] + 0.1
            if tissue.pixels is not None:
                self.channels = [resample(each)[nearest] for each in tissue.pixels.T.mT]
        else:
            self.grey *= ndimage.maximum_filter(self.solid, 5)
        self.grey /= np.median(self.grey[mask]) + 1e-6 if mask.any() else 1
        self._clusters: dict[int, Points] = {}
        self._samples: dict[tuple[float, int, int], Samples] = {}

    def to_raster(self, points: Points) -> Points:
        """Return the x, y of points in `grey`, `cover`, `solid` and `unknown`."""
        return np.asarray((points - self._corner) * RADIUS_PX)

    def from_raster(self, pixels: Array) -> Points:
        """Return the points at these x, y of the rasters."""
        return np.asarray(pixels / RADIUS_PX + self._corner)

    def blur(self, raster: Array, blur: float) -> Array:
        """Blur a raster by `blur` radii."""
        return np.asarray(ndimage.gaussian_filter(raster, blur * RADIUS_PX, mode="constant"))

    def clusters(self, count: int) -> Points:
        """Return the centres of up to `count` fuzzy clusters of the tissue."""
        if count not in self._clusters:
            points = self.points[:: max(1, len(self.points) // 500)]
            self._clusters[count] = fuzzy_cmeans(points, min(count, len(points)), iterations=10)
        return self._clusters[count]

    def samples(self, blur: float, patches: int, per_patch: int) -> Samples:
        """Return samples for comparing with an atlas blurred by `blur` radii."""
        key = (blur, patches, per_patch)
        if key not in self._samples:
            # Stay clear of the edge: it would swamp the texture, and may be a tear.
            clearance = min(1.2 * blur * RADIUS_PX, np.percentile(self._depth[self.solid], 40))
            pixels = np.array(np.nonzero(self._depth >= clearance)[::-1])
            inner = np.array([_spread(part, per_patch) for part in _bisect(pixels, patches)])
            grey = self.blur(self.grey, blur)
            at = inner[..., 1], inner[..., 0]
            # Any two smooth patches correlate through their trends, so leave those out.
            centred = inner - inner.mean(axis=1, keepdims=True)
            trends = np.linalg.qr(np.dstack([np.ones(inner.shape[:2]), centred]))[0]
            values = grey[at] - (trends @ (trends.mT @ grey[at][..., None]))[..., 0]
            down, across = (slope[at].ravel() for slope in np.gradient(grey))
            steepness = across**2 + down**2
            orientations = np.array([across**2 - down**2, 2 * across * down])
            orientations /= steepness + np.median(steepness) + 1e-12
            energy = np.square(values).sum(axis=1, keepdims=True)
            # A nearly flat patch holds mostly noise, so it must not count in full.
            texture = values / np.sqrt(energy + 0.05 * np.median(energy) + 1e-9)
            count = int(6 * np.sqrt(patches * per_patch))
            outline, outward = (_spread(values, count) for values in self._outline)
            self._samples[key] = Samples(
                self.from_raster(inner), texture, trends, orientations, outline, outward
            )
        return self._samples[key]

    def crop_radius(self, cell_um: float) -> float | None:
        """Return a crop's radius in cells, by its pixel size, or None if this is no crop."""
        pixel_um = self.tissue.crop_pixel_um
        return float(pixel_um / self.from_full[0, 0] / cell_um) if pixel_um else None

    @cached_property
    def sharpness(self) -> float:
        """Fine contrast over coarse: 0.3 to 0.7 in focus, and 0.14 for a smooth blob."""
        fine, coarse = (
            (self.blur(self.grey, blur) - self.blur(self.grey, 2 * blur))[self._depth > 4]
            for blur in (0.02, 0.06)
        )
        return float(fine.std() / (coarse.std() + 1e-9)) if fine.size > 1 else 0

    @cached_property
    def stain_samples(self) -> tuple[Points, Array]:
        """Points spread over the tissue, and their stain without its shading, standardised."""
        inside = self._depth >= min(3, np.median(self._depth[self.solid]))
        fine, coarse = (
            self.blur(self.grey * inside, blur) / (self.blur(inside * 1.0, blur) + 1e-6)
            for blur in (0.012, 0.23)
        )
        rows, columns = _spread(np.argwhere(inside), _STAIN_SAMPLES).T
        stain = (fine - coarse)[rows, columns]
        stain = np.tanh(stain / (3 * np.median(np.abs(stain)) + 1e-9))
        points = self.from_raster(np.column_stack([columns, rows]))
        return points, (stain - stain.mean()) / (stain.std() + 1e-9)

    @cached_property
    def textured_points(self) -> Points:
        """Points spread over the part of a crop that has texture, and so cannot be bare glass."""
        texture, solid = self._roughness, self.solid[::2, ::2]
        textured = texture >= 0.4 * np.percentile(texture[solid], 60)
        pixels = np.argwhere(ndimage.binary_erosion(textured, iterations=2) & solid)
        return self.from_raster(2 * _spread(pixels, 200)[:, ::-1]) if len(pixels) else self.points

    @cached_property
    def glass_share(self) -> float:
        """The share of a crop that is as smooth as bare glass."""
        roughness = self._roughness[self.solid[::2, ::2]]
        return float(np.mean(roughness < 0.12 * np.percentile(roughness, 90)))

    @cached_property
    def _roughness(self) -> Array:
        grey = self.grey[::2, ::2]
        detail = np.abs(ndimage.gaussian_filter(grey, 0.5) - ndimage.gaussian_filter(grey, 1.5))
        return np.asarray(ndimage.median_filter(detail, 7))

    @cached_property
    def surroundings(self) -> Points:
        """Points spread over the bare slide around the tissue, where more might have been."""
        gap = ndimage.distance_transform_edt(~self.solid) / RADIUS_PX
        around = np.argwhere((gap > 0.08) & (gap < 0.3))[:, ::-1]
        return self.from_raster(_spread(around, 97))

    @cached_property
    def _depth(self) -> Array:
        return np.asarray(ndimage.distance_transform_edt(self.solid))

    @cached_property
    def _outline(self) -> tuple[Points, Points]:
        edge = (self._depth > 0) & (self._depth < 1.2)
        true_edge = edge & (self.cover > 0.5) & ~ndimage.maximum_filter(self.unknown, 5)
        rows, columns = np.nonzero(true_edge if true_edge.sum() >= 8 else edge)
        down, across = np.gradient(ndimage.gaussian_filter(self.solid.astype("f4"), 2))
        outward = -np.column_stack([across[rows, columns], down[rows, columns]])
        outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
        return self.from_raster(np.column_stack([columns, rows]) + 0.5 * outward), outward


def _bisect(pixels: Array, parts: int) -> list[Array]:
    """Split (2, n) pixels into compact, equal parts, by halving across the longest direction."""
    count = pixels.shape[1]
    if parts == 1 or count < 2:
        return [pixels.T] * parts
    centred = pixels - pixels.mean(axis=1, keepdims=True)
    along = np.linalg.eigh(centred @ centred.T)[1][:, 1] @ centred
    ordered = pixels.take(np.argsort(along, kind="stable"), axis=1)
    first = parts // 2
    cut = max(1, count * first // parts)
    return _bisect(ordered[:, :cut], first) + _bisect(ordered[:, cut:], parts - first)


def _spread(values: Array, count: int) -> Array:
    """Pick `count` rows at even steps."""
    return np.asarray(values[((np.arange(count) + 0.5) * len(values) / count).astype(int)])
