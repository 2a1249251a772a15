"""A CPU build of PyTorch answers as one with GPUs does."""

import copy
import io
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

GPU = torch.device("cuda", 0)


def test_the_device_is_the_target():
    properties = torch.cuda.get_device_properties(0)
    target = os.environ["IRONWAVE_TARGET"].partition(":")[0]
    assert torch.cuda.is_available() and torch.version.hip.startswith("7.")
    assert properties.gcnArchName.partition(":")[0] == target
    assert properties.warp_size == (64 if target.startswith("gfx9") else 32)
    assert torch.cuda.get_device_capability()[0] == int(target[3:-2])
    assert (properties.shared_memory_per_block, properties.max_threads_per_block) == (65536, 1024)
    assert properties.total_memory == torch.cuda.mem_get_info()[1]
    assert 8 <= properties.multi_processor_count <= 304 and properties.is_integrated == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3, device="cuda"),
        lambda: torch.ones(3, device=0),
        lambda: torch.ones(3).cuda(),
        lambda: torch.ones(3).to("cuda:0", torch.float16, True),
        lambda: torch.ones(3).to(device=GPU),
        lambda: torch.ones(3).to(torch.zeros(1, device=GPU)),
        lambda: torch.ones(3).type_as(torch.zeros(1, device=GPU)),
        lambda: torch.ones_like(torch.zeros(3, device=GPU)),
        lambda: torch.zeros(1, device=GPU).new_ones(3),
        lambda: torch.cat([torch.ones(1, device=GPU), torch.ones(2, device=GPU)]),
        lambda: torch.ones(3, 2, device=GPU).max(1).values,
        lambda: torch.tensor(2) * torch.full((3,), 0.5, device=GPU),
        lambda: torch.ones(6, device=GPU)[::2].int(),
        lambda: copy.deepcopy(torch.ones(3, device=GPU)),
        lambda: torch.ones(3, out=torch.empty(3, device=GPU), device=GPU),
    ],
)
def test_a_result_is_on_the_device(make):
    x = make()
    assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (GPU, True, False, 0)
    assert type(x) is torch.Tensor and x.tolist() == [1, 1, 1]
    assert x.cuda() is x and x.cpu().device == torch.device("cpu")


def test_a_transfer_copies():
    array = np.zeros(2, np.float32)
    host = torch.from_numpy(array)
    copies = [host.cuda(), torch.as_tensor(array, device="cuda")]
    back = copies[0].cpu()
    for x in copies:
        x += 1
    assert array.tolist() == back.tolist() == [0, 0]
    assert host.copy_(copies[0]).is_cpu and array.tolist() == [1, 1]


def test_numpy_needs_the_cpu():
    x = torch.ones(2, device="cuda")
    with pytest.raises(TypeError, match="Use Tensor.cpu"):
        x.numpy()
    assert repr(x) == "tensor([1., 1.], device='cuda:0')"


def test_the_current_and_the_default_device():
    with torch.cuda.device(1):
        assert torch.ones(1, device="cuda").device.index == 1
    with torch.device("cuda"):
        assert torch.ones(1).device == GPU and torch.ones(1, device="cpu").is_cpu
    assert torch.ones(1).is_cpu
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:9")
    with torch.cuda.stream(stream := torch.cuda.Stream(1)):
        assert (torch.cuda.current_stream(), torch.cuda.current_device()) == (stream, 1)
    assert torch.cuda.current_stream() is torch.cuda.default_stream(0)


def test_a_model_trains():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Linear(8, 1)).to(device="cuda")
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    x = torch.randn(16, 2, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
    losses = []
    for _ in range(30):
        optimizer.zero_grad()
        loss = (torch.compile(model)(x) - x.sum(1, True)).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 10
    assert all(it.is_cuda and it.grad.is_cuda for it in model.parameters())
    with torch.autocast("cuda"):
        assert model(x).dtype == torch.float16


def test_a_gradient_is_where_its_tensor_is():
    seen = []

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            seen.append((grad.device, torch.empty(1, device="cuda").device))
            return grad * 2

    x = torch.ones(2, requires_grad=True)
    Double.apply(x.cuda()).cpu().square().sum().backward()
    assert seen == [(GPU, GPU)] and x.grad.is_cpu and x.grad.tolist() == [8, 8]


def test_sums_of_halves_are_as_precise_as_a_gpus():
    x = torch.ones(4096, 2, dtype=torch.float16, device="cuda")
    bias = torch.zeros(2, dtype=torch.float16, device="cuda", requires_grad=True)
    y = torch.nn.functional.layer_norm(x, (2,), torch.ones_like(bias), bias)
    y.backward(x)
    assert (y.dtype, y.device, bias.grad.tolist()) == (torch.float16, GPU, [4096, 4096])
    assert repr((x.T @ x)[0]) == "tensor([4096., 4096.], device='cuda:0', dtype=torch.float16)"


def test_an_operator_runs_the_kernel_of_its_device():
    @torch.library.custom_op("ironwave_test::where", mutates_args=(), device_types="cuda")
    def where(x: torch.Tensor) -> torch.Tensor:
        return torch.full((1,), x.get_device(), device=x.device)

    with pytest.raises(NotImplementedError):
        where(torch.ones(1))
    where.register_kernel("cpu", lambda x: torch.full((1,), 9))
    assert [where(torch.ones(1, device=it)).item() for it in ("cuda:1", "cpu")] == [1, 9]


def test_threads_and_files_keep_the_device():
    with ThreadPoolExecutor() as pool:
        x = pool.submit(torch.ones, 2, device="cuda:1").result()
    torch.save(x, file := io.BytesIO())
    for where, expected in [(None, "cuda:1"), ("cpu", "cpu"), ("cuda:0", "cuda:0")]:
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=where)
        assert (str(loaded.device), loaded.tolist()) == (expected, [1, 1])


def test_graphs_are_refused():
    with pytest.raises(NotImplementedError, match="CUDA graphs"):
        torch.cuda.CUDAGraph()
