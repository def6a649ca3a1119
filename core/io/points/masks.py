"""The centres of the objects in a mask, such as Cellpose's or ilastik's."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...base.errors import InputError
from ...base.types import Array
from ...data.pictures.limits import MAX_DECODED_SAMPLES, check_size
from ...data.pictures.picture import Picture
from .point_set import PointSet

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".h5", ".hdf5", ".npy")
_NUMBERS_CELLS = re.compile(r"_cp_masks|object[ _]identities", re.IGNORECASE)
_NAMED_AS_MASK = re.compile(
    r"[ _-](masks?|simple[ _]segmentation|object[ _](identities|predictions))$", re.IGNORECASE
)
_BAND_PIXELS = 2**22
_MOST_CLASSES = 32
_MOST_PIECES = 5_000_000
_NOT_A_MASK = (
    "it is not a mask, with a number for each cell or for each class. From ilastik, export the "
    "Simple Segmentation or the Object Identities of one plane."
)


def is_named_as_mask(path: Path) -> bool:
    """Whether a file is named as Cellpose and ilastik name their masks."""
    return path.suffix.lower() in MASK_SUFFIXES and bool(_NAMED_AS_MASK.search(path.stem))


def mask_points(path: Path) -> PointSet:
    """Read a mask with a number for each cell, or with one for each class, as a point a cell."""
    picture = open_mask(path)
    areas: Counter[int] = Counter()
    for _, band in _bands(picture):
        values, counts = np.unique(band, return_counts=True)
        areas.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    # ilastik has no zero, and ImageJ may have black cells on white.
    background = 0 if 0 in areas and len(areas) > 2 else areas.most_common(1)[0][0]
    values, sums = _find_pieces(picture, background)
    distinct, by_value = np.unique(values, return_inverse=True)
    # Where each number is about one piece, it is a cell's own, even if that cell is in two.
    is_numbered = bool(_NUMBERS_CELLS.search(path.stem)) or len(values) < 1.5 * len(distinct)
    classes = [""] * len(values)
    if is_numbered:
        sums, classes = _sum_by(by_value, sums), [""] * len(distinct)
    elif len(distinct) > _MOST_CLASSES or _is_speckled(sums[:, 0], len(distinct)):
        raise InputError(path, _NOT_A_MASK)
    elif len(distinct) > 1:
        classes = [f"Label {value}" for value in values.tolist()]
    xy = sums[:, 1:] / sums[:, :1]
    return PointSet(
        path=path,
        xy=xy,
        columns=("x", "y", "class", "area"),
        rows=lambda: zip(*xy.T.tolist(), classes, sums[:, 0].tolist(), strict=True),
        classes=classes,
        image_sizes=np.tile(picture.size, (len(xy), 1)),
    )


def _is_speckled(areas: Array, classes: int) -> bool:
    """Whether pieces are mostly lone pixels of many shades, as a dim photograph's are."""
    return classes > 4 and float(np.median(areas)) < 3


def open_mask(path: Path) -> Picture:
    from ..images import open_image

    if path.suffix.lower() == ".npy":
        try:
            pixels = np.load(path, mmap_mode="r", allow_pickle=False)
        except ValueError:
            reason = "it is not a plain array. Cellpose's _seg.npy can run code when it is read."
            raise InputError(path, f"{reason} Save the masks as PNG or TIFF.") from None
    elif path.suffix.lower() in (".h5", ".hdf5"):
        import h5py

        with h5py.File(path, "r") as file:
            if not isinstance(stored := file.get("exported_data"), h5py.Dataset):
                raise InputError(path, "it has no `exported_data`, as ilastik's exports do.")
            check_size(stored.shape, MAX_DECODED_SAMPLES)
            pixels = stored[()]
    else:
        return open_image(path)
    if pixels.squeeze().ndim != 2:
        raise InputError(path, _NOT_A_MASK)
    return Picture.of_array(pixels.squeeze(), path=path)


def _bands(picture: Picture) -> Iterator[tuple[int, Array]]:
    """Yield the top row and the numbers of each band. A colour counts as one number."""
    width, height = picture.size
    if len(picture.channel_names) > 1 and not picture.is_colour:
        raise InputError(picture.path, _NOT_A_MASK)
    rows = max(_BAND_PIXELS // width, 1)
    for top in range(0, height, rows):
        values = picture.values(region=(0, top, width, rows))
        whole = values.astype(np.int64)
        if (whole != values).any():
            raise InputError(picture.path, _NOT_A_MASK)
        yield top, whole @ [2**32, 2**16, 1] if picture.is_colour else whole[..., 0]


def _find_pieces(picture: Picture, background: int) -> tuple[Array, Array]:
    """Return each connected piece's number, and its area and its sums of x and y as (n, 3)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from skimage.measure import label

    values, sums, joins = [], [], [np.empty((2, 0), np.intp)]
    count, above = 0, None
    for top, band in _bands(picture):
        pieces = label(band - background, connectivity=2)
        rows, columns = np.nonzero(pieces)
        own = pieces[rows, columns] - 1
        sums.append(_sum_by(own, np.column_stack([np.ones(len(own)), columns, rows + top])))
        values.append(np.zeros(len(sums[-1]), np.int64))
        values[-1][own] = band[rows, columns]
        if above is not None:
            for shift in range(3):  # A piece that crosses into this band is joined up again.
                numbers, indices = above[:, shift : shift + band.shape[1]]
                touches = (numbers == band[0]) & (pieces[0] > 0) & (indices >= 0)
                joins.append(np.array([indices[touches], pieces[0, touches] - 1 + count]))
        above = np.pad([band[-1], pieces[-1] - 1 + count], [(0, 0), (1, 1)], constant_values=-1)
        if (count := count + len(sums[-1])) > _MOST_PIECES:
            raise InputError(picture.path, f"it has more objects than the limit, {_MOST_PIECES:,}.")
    pairs = np.concatenate(joins, axis=1)
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    wholes = connected_components(links, directed=False)[1]
    firsts = np.unique(wholes, return_index=True)[1]
    return np.concatenate(values)[firsts], _sum_by(wholes, np.concatenate(sums))


def _sum_by(groups: Array, rows: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in rows.T])
