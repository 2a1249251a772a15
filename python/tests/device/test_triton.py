"""Triton's kernels give right results, and their bugs are found."""

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

expect = pytest.mark.ironwave_expect


@triton.jit(do_not_specialize=["n", "pitch"], do_not_specialize_on_alignment=["x", "out"])
def add_one(x, out, n, pitch=0, BLOCK: tl.constexpr = 64):
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = tl.program_id(1) * pitch + columns
    tl.store(out + at, tl.load(x + at, columns < n) + 1, columns < n)


def zeros(*shape, **options):
    return torch.zeros(*shape, device="cuda", **options)


def test_views_of_one_storage():
    data = torch.arange(20.0, device="cuda")
    add_one[1,](data[1:6], data[11:16], 5)
    torch.cuda.synchronize()
    assert data.tolist() == [*range(11), 2, 3, 4, 5, 6, *range(16, 20)]


def test_columns():
    data = zeros(9, 8)
    add_one[1, 9](data[:, 2:5], data[:, 2:5], 3, 8)
    assert data.tolist() == [[0, 0, 1, 1, 1, 0, 0, 0]] * 9


@expect("out-of-bounds", kernel="add_one")
@pytest.mark.parametrize(
    ("view", "rows", "n"),
    [
        (lambda it: it, 1, 73),
        (lambda it: it[:2], 1, 17),
        (lambda it: it[:, :3], 9, 4),
        (lambda it: it.t()[:3], 9, 4),
        (lambda it: it[0, ::2], 1, 4),
        (lambda it: it[0, :1].expand(8), 1, 8),
    ],
    ids=["tensor", "rows", "columns", "transposed", "strided", "expanded"],
)
def test_bounds_are_exact(view, rows, n):
    add_one[2, rows](view(zeros(9, 8)), zeros(128), n, 8)


@expect("out-of-bounds")
def test_a_view_has_a_lower_bound():
    add_one[1, 2](zeros(16)[8:], zeros(16)[8:], 1, -1)


@expect("uninitialized")
def test_empty_is_unwritten():
    add_one[1,](torch.empty(8, device="cuda"), zeros(8), 8)


@expect("uninitialized")
def test_what_a_kernel_left_out_stays_unwritten():
    half = torch.empty_like(zeros(8))
    add_one[1,](zeros(8), half, 4)
    add_one[1,](half, zeros(8), 8)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.zero_(),
        lambda x: x.data.__setitem__(slice(None), 0),
        lambda x: torch.mul(zeros(8), 1, out=x),
    ],
)
def test_pytorch_writes_what_is_empty(write):
    x, out = torch.empty(8, device="cuda"), zeros(8)
    add_one[1,](zeros(8), x, 0)
    write(x)
    add_one[1,](x, out, 8)
    assert out.tolist() == [1] * 8


def test_a_write_behind_pytorchs_back_is_seen():
    x, out = torch.empty(8, device="cuda"), zeros(8)
    x.untyped_storage().copy_(torch.full((8,), 41.5).untyped_storage())
    add_one[1,](x, out, 8)
    assert out.tolist() == [42.5] * 8


def test_a_cpu_tensor_is_refused_unless_it_is_pinned():
    with pytest.raises(ValueError, match="cpu tensor"):
        add_one[1,](torch.zeros(8), zeros(8), 8)
    pinned = torch.zeros(8, pin_memory=True)
    add_one[1,](pinned, pinned, 8)
    assert pinned.is_cpu and pinned.is_pinned() and pinned.numpy().tolist() == [1] * 8


def test_a_second_device_and_a_grown_tensor():
    with torch.cuda.device(1):
        x = zeros(2)
        add_one[1,](x, x, 2)
        x.resize_(50)[2:] = 1
        add_one[1,](x, x, 50)
    assert (x.device.index, x.tolist()) == (1, [2] * 50)


def test_a_table_of_pointers():
    @triton.jit
    def double(table):
        x = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, 4)
        tl.store(x, tl.load(x) * 2)

    a, b = zeros(4), zeros(4)
    table = torch.tensor([a.data_ptr(), b.data_ptr()], device="cuda")
    a += 1
    b += 2
    double[2,](table)
    assert (a.tolist(), b.tolist()) == ([2] * 4, [4] * 4)


def test_a_product_through_a_descriptor():
    @triton.jit
    def square(x, out):
        tile = x.load([0, 0])
        out.store([0, 0], tl.dot(tile, tile))

    x, out = torch.randint(-4, 4, (32, 32), device="cuda").half(), zeros(32, 32)
    square[1,](*(TensorDescriptor.from_tensor(it, [32, 32]) for it in (x, out)))
    torch.testing.assert_close(out, x.float() @ x.float(), atol=1e-3, rtol=0)


def test_autotuning_takes_the_least_work():
    configs = [triton.Config({"BLOCK": 64}, num_warps=it) for it in (8, 1, 4)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["out"])(add_one)
    x = zeros(4096)
    tuned[lambda it: (4096 // it["BLOCK"],)](x, x, 4096)
    assert tuned.best_config.num_warps == 1 and x.tolist() == [1] * 4096


def test_a_benchmark_grows_with_the_work():
    x = zeros(4096)
    times = [triton.testing.do_bench(lambda n=n: add_one[n // 64,](x, x, n)) for n in (64, 4096)]
    assert 0 < times[0] < times[1]
    assert len(triton.testing.do_bench(lambda: x + 1, quantiles=[0.5, 0.2, 0.8])) == 3


def test_a_kernel_prints(capfd):
    @triton.jit
    def show(x):
        tl.device_print("value", tl.load(x))

    show[1,](zeros(1, dtype=torch.int32) + 42, num_warps=1)
    torch.cuda.synchronize()
    assert "value: 42" in capfd.readouterr().out


@triton.jit(debug=True)
def positive(x):
    tl.device_assert(tl.load(x) > 0, "x must be positive")


@expect("trap", kernel="positive")
@pytest.mark.parametrize("wait", [lambda x: torch.cuda.synchronize(), lambda x: x.item()])
def test_an_assertion_fails_the_next_wait(wait, capfd):
    positive[1,](zeros(1) + 1)
    positive[1,](x := zeros(1))
    with pytest.raises(RuntimeError, match="HIP error"):
        wait(x)
    assert "x must be positive" in "".join(capfd.readouterr())


@expect("kernel-race")
def test_a_race_between_programs():
    @triton.jit
    def count(total):
        tl.store(total, tl.load(total) + 1)

    count[4,](zeros(1))


@triton.jit
def stamp(counter, out, USES_IT: tl.constexpr):
    count = tl.load(counter)
    tl.store(counter, count + 1)
    if USES_IT:
        tl.store(out + tl.arange(0, 256), count)


@pytest.mark.filterwarnings("error::ironwave.FindingWarning")
def test_spare_waves_do_not_race():
    stamp[1,](counter := zeros(1), None, False)
    assert counter.item() == 1


@expect("kernel-race")
def test_a_spare_wave_that_uses_its_copy_races():
    stamp[1,](zeros(1), zeros(256), True)


@expect("kernel-race")
def test_a_shift_in_place_races():
    x = zeros(257)
    add_one[1,](x[1:], x[:-1], 256, BLOCK=256)


@triton.jit
def bump(x, n):
    at = tl.arange(0, 8)
    tl.atomic_add(x + at, 1.0, at < n)


@pytest.mark.filterwarnings("ignore::ironwave.FindingWarning")
@pytest.mark.parametrize("size", [3, 8])
def test_an_atomic_on_a_half_may_be_widened(size):
    x = zeros(size, dtype=torch.bfloat16)
    bump[1,](x[:3], 3)
    assert x.tolist() == [1] * 3 + [0] * (size - 3)


@expect("out-of-bounds")
def test_an_atomic_beyond_its_dword_is_found():
    bump[1,](zeros(3, dtype=torch.bfloat16), 5)


@pytest.mark.filterwarnings("error::ironwave.FindingWarning")
def test_a_reduction_has_no_warning():
    @triton.jit
    def column_sums(x, out):
        columns = tl.arange(0, 128)
        tile = tl.load(x + tl.arange(0, 32)[:, None] * 128 + columns)
        tl.store(out + columns, tl.sum(tile, 0))

    column_sums[1,](zeros(32, 128) + 1, out := zeros(128, dtype=torch.float16))
    assert out.tolist() == [32] * 128
