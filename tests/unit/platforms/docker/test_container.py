from dataclasses import replace

from onnx_matrix.platforms.docker.container import Plan, request


def test_the_gpu_is_passed_in_only_when_asked_for(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    plan = Plan("image", ("python3",))
    without, with_gpu = request(plan), request(replace(plan, gpu=True))
    (devices,) = with_gpu["HostConfig"].pop("DeviceRequests")
    assert devices == {"Driver": "nvidia", "Count": -1, "Capabilities": [["gpu", "compute", "utility"]]}
    with_gpu["Env"].remove("CUDA_VISIBLE_DEVICES=2")
    assert with_gpu == without


def test_podman_is_asked_for_its_gpus_by_their_cdi_name():
    asked = request(Plan("image", ("python3",), gpu=True), cdi=True)
    assert asked["HostConfig"]["DeviceRequests"] == [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=all"]}]
