"""The child process of a read from a VSI: `vsi_block.py FILE SCENE LEVEL LEFT TOP WIDTH HEIGHT`.

It writes the block's mean through depth to its output, as float32. slideio ends the process in
which it meets a damaged JPEG tile, and that must not be the window's.
"""

import sys

import numpy as np
import slideio


def write_block(path: str, index: int, level: int, *rectangle: int) -> None:
    """Write one block of one level of a scene."""
    with slideio.open_slide(path, "VSI") as slide:
        scene = slide.get_scene(index)
        total = sum(
            scene.read_block_from_level(level, rectangle, slices=(z, z + 1)).astype(np.float32)
            for z in range(scene.num_z_slices)
        )
        sys.stdout.buffer.write((total / scene.num_z_slices).tobytes())


if __name__ == "__main__":
    write_block(sys.argv[1], *map(int, sys.argv[2:]))
