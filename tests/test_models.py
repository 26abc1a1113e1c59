"""Real Ultralytics networks with random weights, through both back ends."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from uavpipe import InputError, Settings
from uavpipe.analyses.yolo.decode import decode
from uavpipe.analyses.yolo.model import load_models
from uavpipe.analyses.yolo.torch_backend import TorchBackend
from uavpipe.device import choose_device
from uavpipe.models.weights import load_model

TILES = list(np.random.default_rng(0).integers(0, 255, (5, 256, 256, 3), np.uint8))


def save_network(path, architecture):
    from ultralytics.nn import tasks

    torch.manual_seed(0)
    kind = {"seg": tasks.SegmentationModel, "cls": tasks.ClassificationModel}.get(
        architecture[-3:], tasks.DetectionModel
    )
    model = kind(f"{architecture}.yaml", nc=3, verbose=False)
    for module in model.modules():  # fresh statistics would make the outputs all but ignore the input
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(torch.from_numpy(np.stack(TILES)).permute(0, 3, 1, 2) / 255)
    model.names = dict(enumerate(["rust", "mosaic", "赤腐"]))
    torch.save({"model": model.half()}, path)
    return path


def load(*paths, device="cpu"):
    models = [{"weights": path, "train_gsd_m": 0.01} for path in paths]
    settings = Settings(models=models, half_precision=device != "cpu", looks={"tile_px": 256})
    return load_models(settings, choose_device(device).open_backend)


@pytest.mark.parametrize("architecture", ["yolov8n", "yolov8n-seg", "yolov10n", "yolo26n-seg"])
def test_openvino_matches_torch(tmp_path, architecture):
    path = save_network(tmp_path / "w.pt", architecture)
    (model,) = load(path)
    assert model.card.classes == ("rust", "mosaic", "赤腐")
    for ours, torchs in zip(
        model.backend().infer(TILES), TorchBackend(load_model(path), "cpu").infer(TILES), strict=True
    ):
        assert ours[0].shape == (4 + 3 + 32 * architecture.endswith("seg"), 1344)
        assert (ours[0][2:4] > ours[0][:2]).mean() > 0.95  # corners, not a centre and a size
        for a, b in zip(ours, torchs, strict=True):
            np.testing.assert_allclose(a, b, atol=0.05, rtol=0.01)
    detections = decode(ours, 3, 256, min_score=np.sort(ours[0][4:7].max(0))[-20])
    assert 0 < len(detections) <= 20


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_cuda_matches_the_cpu(shared):
    import cv2

    weights = shared / "models/potato-yolov8n-seg.pt"
    rgb = cv2.imread(str(shared / "data/potato-field/test.jpg"))[..., ::-1]
    tiles = [np.ascontiguousarray(rgb[top : top + 256, 256:512]) for top in range(0, 5120, 256)]
    (on_gpu,), (on_cpu,) = load(weights, device="auto"), load(weights)
    assert "cuda" in on_gpu.method
    for a, b in zip(on_gpu.backend().infer(tiles), on_cpu.backend().infer(tiles), strict=True):
        np.testing.assert_allclose(a[0][4:6], b[0][4:6], atol=0.03)


def test_weights_are_converted_once_and_again_if_the_cache_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("UAVPIPE_CACHE_DIR", str(tmp_path / "cache"))
    path = save_network(tmp_path / "w.pt", "yolov8n")
    expected = next(load(path)[0].backend().infer(TILES))[0]
    (cached,) = tmp_path.glob("cache/openvino/*/model.bin")
    written_ns = cached.stat().st_mtime_ns
    load(path)
    assert cached.stat().st_mtime_ns == written_ns
    cached.write_bytes(b"damaged")
    np.testing.assert_allclose(next(load(path)[0].backend().infer(TILES))[0], expected, atol=1e-3)


FREE_TWO_MODELS = """
import gc, signal
from uavpipe.api import choose_settings
from uavpipe.analyses.yolo.model import load_models
from uavpipe.device import choose_device

models = load_models(choose_settings(None, (), (), "cpu", {}), choose_device("cpu").open_backend)
for model in models:
    model.backend()
del model
while models:
    del models[0]
    gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""


def test_ctrl_c_is_handled_after_two_models_were_freed():
    assert subprocess.run([sys.executable, "-c", FREE_TWO_MODELS], capture_output=True).stdout.strip() == b"handled"


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": MakesFolder()}, tmp_path / "w.pt")
    with pytest.raises(InputError, match="holds code"):
        load(tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()


def test_a_classifier_is_refused(tmp_path):
    with pytest.raises(InputError, match="Classify head"):
        load(save_network(tmp_path / "w.pt", "yolov8n-cls"))


def test_weights_of_one_name_are_told_apart_but_copies_are_refused(tmp_path, colour_weights):
    other = tmp_path / "other" / colour_weights.name
    other.parent.mkdir()
    other.write_text("other")
    assert len({model.card.name for model in load(colour_weights, other)}) == 2
    with pytest.raises(InputError, match="given twice"):
        load(colour_weights, colour_weights)


WATCHED_RUN = """
import os, sys

def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "urllib.Request"):
        os.write(2, f"NETWORK {event}".encode())
        os._exit(9)

sys.addaudithook(forbid_network)
from uavpipe.apps.cli import main
main()
"""


def watched(arguments, tmp_path):
    """Whether a command succeeds with no use of the network, and leaves nothing in the home folder.

    In a bare environment, since CI=true alone would quiet OpenVINO. The hook stops a call before it is made.
    """
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if name.startswith(("OPENBLAS", "SYSTEMROOT"))}
    environment |= {"HOME": str(home), "UAVPIPE_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, "-c", WATCHED_RUN, *arguments], env=environment, stdout=subprocess.PIPE)
    left = [path for path in home.rglob("*") if path.is_file() and "matplotlib" not in str(path)]
    return (done.returncode, done.stdout, left) == (0, b"", [])


def test_a_first_run_sends_nothing(tmp_path, line):
    weights = save_network(tmp_path / "farmer's best.pt", "yolov8n")
    arguments = ["run", line[1], "-o", tmp_path / "out", "--model", weights, "--train-gsd", "0.15", "--no-video"]
    assert watched(arguments, tmp_path)
