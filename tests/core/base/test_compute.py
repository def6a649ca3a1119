from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from threadpoolctl import threadpool_info
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from registra.core.atlas.synthetic import phantom
from registra.core.base.compute import helpers, one_thread
from registra.core.data.placement import Ticks
from registra.core.data.source import Source
from registra.core.io.vessel_weights import open_vessel_network
from registra.core.project.section import Section
from registra.core.retina.vessels.segmentation import segment_vessels
from registra.core.workflows.atlas_training import train_stack
from registra.core.workflows.sections import place_section, refine_from
from registra.core.workflows.study.series import place_series
from registra.core.workflows.vessel_training import train_vessels

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
USING_THE_DEVICE = (
    *("atlas.matcher.field", "atlas.learned.model", "atlas.learned.cnn_training"),
    *("retina.vessels.segmentation", "retina.vessels.training"),
)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_holds_until_the_last_job_ends():
    import scipy.linalg  # noqa: F401

    usual = torch.get_num_threads(), blas_threads()
    first_job = one_thread()
    with ThreadPoolExecutor(1) as other:
        other.submit(first_job.__enter__).result()
        with one_thread():
            other.submit(first_job.__exit__, None, None, None).result()
            with helpers(1) as pool:
                assert pool.submit(torch.get_num_threads).result() == 1
            assert (torch.get_num_threads(), blas_threads()) == (1, {1})
        assert (torch.get_num_threads(), blas_threads()) == usual


class PretendGpu(TorchFunctionMode):
    """Computes on the CPU, but refuses what CUDA refuses: mixing devices, and NumPy's access."""

    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, inputs = function.__name__, tree_leaves((args, kwargs))
        if name in ("__get__", "__set__"):
            name = f"{function.__self__.__name__}.{name.strip('_')}"
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs or {})
        tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
        there = [getattr(each, "on_gpu", False) for each in tensors]
        if name == "device.get":
            return CUDA if there[0] else CPU
        named = [each for each in inputs if isinstance(each, torch.device)]
        on_gpu = any(there)
        if named or name in ("cpu", "to", "data.set"):
            on_gpu = named[0] == CUDA if named else name != "cpu" and there[-1]
        elif on_gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        elif on_gpu and name not in ("copy_", "_has_compatible_shallow_copy_type"):
            indexing = name in ("__getitem__", "__setitem__") and there[0]
            for tensor, is_there in zip(tensors, there, strict=True):
                is_index = (
                    indexing and tensor is not args[-1] if name == "__setitem__" else indexing
                )
                assert is_there or is_index or not tensor.ndim, f"{name} mixes devices"
        args, kwargs = (
            tree_map_only(torch.device, lambda _: CPU, (args, kwargs or {}))
            if named
            else (args, kwargs or {})
        )
        result = function(*args, **kwargs)
        if name in ("cpu", "to") and result is args[0] and on_gpu != there[0]:
            result = result.clone()
        for tensor in tree_leaves(args[0] if name == "data.set" else result):
            if isinstance(tensor, torch.Tensor) and name != "copy_":
                tensor.on_gpu = on_gpu
        self.operations += on_gpu
        return result


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path))
    for module in USING_THE_DEVICE:
        monkeypatch.setattr(f"registra.core.{module}.best_device", lambda: CUDA)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    with PretendGpu() as mode:
        yield mode
    assert mode.operations > 50


def test_the_pretence_refuses_what_a_gpu_would():
    with PretendGpu():
        there = torch.ones(3).to(CUDA) * 2
        assert there.cpu().numpy().sum() == 6
        with pytest.raises(TypeError):
            there.numpy()
        with pytest.raises(AssertionError, match="mixes devices"):
            there + torch.ones(3)


def test_placing_keeps_its_tensors_on_the_gpu(gpu, tmp_path):
    atlas = replace(phantom.phantom_atlas())  # a new object, for which nothing is cached
    pixels = phantom.example_section()
    pixels[:, :380] = pixels[0, 0]  # torn, so that the later attempts run too
    Image.fromarray(pixels).save(path := tmp_path / "section.png")
    ticks = Ticks(present=(atlas.structures.find("heart").id,))
    section = Section(id="a", source=Source(path=path), size=phantom.SECTION_SIZE, ticks=ticks)
    section = section.replace(automatic=place_section(section, atlas))
    truth, point = phantom.example_plane(), np.array([[560.0, 380]])
    series = place_series([section.replace(id=str(n), number=n) for n in range(2)], atlas)
    refined = refine_from(section, atlas, truth, keep_tilt=True)
    for transform in (section.transform(), series[0].transform, refined):
        assert np.linalg.norm(transform(point) - truth.forward(point)) < 100


def test_training_an_atlas_keeps_its_tensors_on_the_gpu(gpu):
    assert train_stack(replace(phantom.phantom_atlas()), 0.01).card.views >= 256


def test_vessels_keep_their_tensors_on_the_gpu(gpu, tmp_path):
    label = np.zeros((200, 200), np.uint8)
    label[::40] = 255
    for name, pixels in (("images", 200 - label // 3), ("labels", label)):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels).save(tmp_path / name / "a.png")
    train_vessels([tmp_path], weights := tmp_path / "own.safetensors", minutes=0.001)
    assert segment_vessels(label / 255, open_vessel_network(weights)).shape == label.shape
