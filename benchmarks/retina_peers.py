"""Runs other programs on prepared pairs: `PYTHON retina_peers.py PEER JOB.npz...`.

retinalysis-registration is under the AGPL, so this runs in an environment of its own, and
imports nothing of Registra's. A job holds `moving` and `fixed` (uint8, dark vessels), `origin`
(about where the moving image's corner lies on the fixed one) and `points`. Each result is
written beside its job.
"""

import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def _flattened(image: Any) -> Any:
    cv2 = import_module("cv2")
    grey = image[..., 1].astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 1.5) - cv2.GaussianBlur(grey, (0, 0), 12)
    return np.clip(128 + 15 * detail / (np.median(np.abs(detail[grey > 10])) + 1e-3), 0, 255)


def sift(job: Any) -> Any:
    """OpenCV's SIFT on flattened images, Lowe's ratio test, and an affine map by RANSAC."""
    cv2 = import_module("cv2")
    detector = cv2.SIFT_create(contrastThreshold=0.02, edgeThreshold=20)
    (first, described), (second, others) = (
        detector.detectAndCompute(_flattened(job[name]).astype(np.uint8), None)
        for name in ("moving", "fixed")
    )
    pairs = cv2.BFMatcher().knnMatch(described, others, k=2)
    good = [best for best, rival in pairs if best.distance < 0.85 * rival.distance]
    matrix, _ = cv2.estimateAffine2D(
        np.array([first[match.queryIdx].pt for match in good]),
        np.array([second[match.trainIdx].pt for match in good]),
        ransacReprojThreshold=5,
        maxIters=20_000,
    )
    return job["points"] @ matrix[:, :2].T + matrix[:, 2]


def elastix(job: Any) -> Any:
    """Its default rigid, affine and B-spline maps in turn, with masks, on flattened images."""
    itk = import_module("itk")
    images, masks = [], []
    for name, origin in (("moving", job["origin"]), ("fixed", (0, 0))):
        images.append(itk.image_from_array(_flattened(job[name]).astype(np.float32)))
        field = import_module("cv2").erode(np.uint8(job[name].max(axis=2) > 10), np.ones((15, 15)))
        masks.append(itk.image_from_array(field))
        for image in (images[-1], masks[-1]):
            image.SetOrigin([float(value) for value in origin])
    parameters = itk.ParameterObject.New()
    for kind in ("rigid", "affine"):
        parameters.AddParameterMap(parameters.GetDefaultParameterMap(kind, 4))
    spacing = max(job["moving"].shape) / 5
    parameters.AddParameterMap(parameters.GetDefaultParameterMap("bspline", 3, spacing))
    parameters.SetParameter("AutomaticTransformInitialization", "false")
    parameters.SetParameter("RequiredRatioOfValidSamples", "0.05")
    # elastix maps its fixed image's points to its moving image, so the roles are swapped.
    method = itk.ElastixRegistrationMethod.New(
        *images, fixed_mask=masks[0], moving_mask=masks[1], parameter_object=parameters
    )
    method.Update()
    transform = method.GetCombinationTransform()
    return np.array([transform.TransformPoint(p) for p in (job["points"] + job["origin"]).tolist()])


def retinalysis(job: Any) -> Any:
    """Its defaults, with the limits on turn and scale widened."""
    method = import_module("rtnls_registration").Registration(max_rotation_deg=30, max_scale=3)
    return method(job["moving"], job["fixed"]).apply(job["points"])


def main() -> None:
    peer = {"sift": sift, "elastix": elastix, "retinalysis": retinalysis}[sys.argv[1]]
    # The first job is run twice, so that no timing includes an import.
    for path in map(Path, [sys.argv[2], *sys.argv[2:]]):
        job, start = dict(np.load(path)), time.perf_counter()
        try:
            mapped = peer(job)
        except Exception as error:
            print(f"{sys.argv[1]} failed on {path.stem}: {error!r:.200}", file=sys.stderr)
            mapped = np.full_like(job["points"], np.nan)
        seconds = time.perf_counter() - start
        np.savez(path.with_suffix(f".{sys.argv[1]}.npz"), mapped=mapped, seconds=seconds)


if __name__ == "__main__":
    main()
