"""Makes the same random HIP calls, right and wrong, on AMD's library and on Ironwave's.

Each call is drawn with named arguments. Its error code, the thread's last error and its result are
compared, and so are the bytes that it leaves in memory.
"""

import ctypes
import random
import subprocess
import sys
import zlib
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from typing import Any

import cases

SEED, CALLS, SIZE = 1, 4000, 4096

# The names that each kind of argument is drawn from.
POINTERS = "device device+64 other pinned pinned+64 null"
SIZES = "0 4 256 4096"
STREAMS, EVENTS = "null stream", "null event untimed unrecorded"
DEVICES = "-1 0 1 2"
FUNCTIONS = {
    "hipSetDevice": ["-1 0 2"],
    "hipDeviceCanAccessPeer": ["int null", DEVICES, DEVICES],
    "hipDeviceGetAttribute": ["int null", "-1 26 27 28 56 63 74 87 99999", DEVICES],
    "hipDeviceTotalMem": ["size null", DEVICES],
    "hipMalloc": ["new null", "0 1 4096 huge"],
    "hipHostMalloc": ["new null", "0 1 4096", "0 1 2 3 0xC0000000"],
    "hipMallocManaged": ["new null", "0 4096", "0 1 2 4"],
    "hipFree": ["null pageable"],
    "hipHostFree": ["null pageable"],
    "hipHostUnregister": ["null pageable"],
    "hipHostGetFlags": ["int null", "device pinned pageable null"],
    "hipHostGetDevicePointer": ["address null", "pinned pinned+64 pageable null", "0"],
    "hipMemGetAddressRange": ["address", "size", "device device+64 pinned pageable null"],
    "hipMemset": [POINTERS, "0 7 300", SIZES],
    "hipMemsetD32": [POINTERS, "0 0x01020304", "0 1 1024"],
    "hipMemsetAsync": [POINTERS, "9", SIZES, STREAMS],
    "hipMemset2D": ["device other null", "64 256", "5", "0 32 128", "0 4 16"],
    "hipMemcpy": ["device device+64 null", "other pageable null", SIZES, "4"],
    "hipMemcpyAsync": ["other null", "device device+64 pinned null", SIZES, "4", STREAMS],
    "hipMemcpyDtoH": ["pageable pinned null", "device device+64 null", SIZES],
    "hipMemcpy2D": ["device", "16 64", "other pinned", "16 128", "0 16 32", "0 8", "4"],
    "hipStreamCreateWithFlags": ["new null", "0 1 2"],
    "hipStreamGetFlags": [STREAMS, "int null"],
    "hipStreamSynchronize": [STREAMS],
    "hipStreamWaitEvent": [STREAMS, EVENTS, "0 7"],
    "hipEventCreateWithFlags": ["new null", "0 1 2 3 4 64"],
    "hipEventRecord": ["null event untimed", STREAMS],
    "hipEventQuery": [EVENTS],
    "hipEventSynchronize": [EVENTS],
    "hipEventElapsedTime": ["float null", EVENTS, EVENTS],
}
# The calls that differ on purpose. docs/hip.md has the reasons.
KNOWN = [
    "hipDeviceCanAccessPeer(int, -1, -1)",
    "hipDeviceCanAccessPeer(int, 2, 2)",
    "hipDeviceTotalMem(null, -1)",
    "hipDeviceTotalMem(null, 2)",
    "hipHostMalloc(new, 0, 0xC0000000)",
    "hipStreamGetFlags(null, int)",
    "hipEventCreateWithFlags(null, ",
]
RELEASES = {
    "hipMalloc": "hipFree",
    "hipMallocManaged": "hipFree",
    "hipHostMalloc": "hipHostFree",
    "hipStreamCreateWithFlags": "hipStreamDestroy",
    "hipEventCreateWithFlags": "hipEventDestroy",
}


class Library:
    """The HIP library of this process, and the objects that calls name."""

    def __init__(self) -> None:
        self.hip = ctypes.CDLL("libamdhip64.so.7")
        self.pageable = ctypes.create_string_buffer(SIZE)
        self.named = {"null": 0, "huge": 1 << 60, "pageable": ctypes.addressof(self.pageable)}
        objects: list[tuple[str, str, *tuple[int, ...]]] = [
            ("device", "hipMalloc", SIZE),
            ("other", "hipMalloc", SIZE),
            ("pinned", "hipHostMalloc", SIZE, 0),
            ("stream", "hipStreamCreateWithFlags", 1),
            ("event", "hipEventCreateWithFlags", 0),
            ("untimed", "hipEventCreateWithFlags", 2),
            ("unrecorded", "hipEventCreateWithFlags", 0),
        ]
        for name, function, *arguments in objects:
            made = c_void_p()
            assert self.call(function, byref(made), *arguments) == 0
            self.named[name] = made.value or 0
            self.named[f"{name}+64"] = self.named[name] + 64

    def call(self, function: str, *arguments: Any) -> int:
        words = [c_void_p(it) if isinstance(it, int) else it for it in arguments]
        return int(self.hip[function](*words))

    def reset(self) -> None:
        """Gives each buffer bytes of its own, so that one difference causes no other."""
        for index, name in enumerate(["device", "other", "pinned", "pageable"]):
            data = random.Random(index).randbytes(SIZE)
            assert self.call("hipMemcpy", self.named[name], data, SIZE, 4) == 0

    def checksum(self) -> int:
        total, data = 0, ctypes.create_string_buffer(SIZE)
        for name in ["device", "other", "pinned", "pageable"]:
            assert self.call("hipMemcpy", data, self.named[name], SIZE, 4) == 0
            total = zlib.crc32(data.raw, total)
        return total

    def observe(self, function: str, names: list[str]) -> str:
        places: dict[str, Any] = {"int": c_int(), "size": c_size_t(), "float": c_float()}
        places |= {"new": c_void_p(), "address": c_void_p()}
        known = self.named | {name: byref(place) for name, place in places.items()}
        is_transfer = function.startswith(("hipMemcpy", "hipMemset"))
        if is_transfer:
            self.reset()
        code = self.call(function, *[known[it] if it in known else int(it, 0) for it in names])
        seen: list[object] = [code, self.call("hipGetLastError")]
        assert self.call("hipDeviceSynchronize") == 0
        if code == 0:
            address = [name for name, at in self.named.items() if at == places["address"].value]
            seen += [places["int"].value, places["size"].value, bool(places["new"]), *address]
            if places["new"]:
                assert self.call(RELEASES[function], places["new"]) == 0
        return " ".join(map(str, seen + [self.checksum()] * is_transfer))


def play() -> None:
    library, choices = Library(), random.Random(SEED)
    for function in choices.choices(list(FUNCTIONS), k=CALLS):
        names = [choices.choice(it.split()) for it in FUNCTIONS[function]]
        print(f"{function}({', '.join(names)})", end="\t", flush=True)
        print(library.observe(function, names), flush=True)


def transcript(runtime: str) -> list[list[str]]:
    words = ["/opt/outside/bin/ironwave", "run", f"--runtime={runtime}", sys.executable, __file__]
    ended = subprocess.run([*words, "play"], stdout=subprocess.PIPE, text=True, check=False)
    assert ended.returncode == 0, f"{runtime} ends at {ended.stdout.splitlines()[-1:]}"
    return [line.split("\t") for line in ended.stdout.splitlines()]


def compare() -> None:
    """Has a case for each function. A known difference that is gone fails too."""
    pairs = list(zip(transcript("rocm"), transcript("ironwave"), strict=True))

    def case_of(function: str) -> Any:
        def case() -> None:
            own = [(amd, ours) for amd, ours in pairs if amd[0].startswith(f"{function}(")]
            odd = [(a, b) for a, b in own if (a != b) != a[0].startswith(tuple(KNOWN))]
            lines = {f"{amd[0]}: AMD {amd[1]}, ours {ours[1]}" for amd, ours in odd}
            assert own and not lines, "\n".join(["", *sorted(lines)])

        case.__name__ = f"{function}()"
        return case

    cases.run(*map(case_of, FUNCTIONS))


if sys.argv[1:] == ["play"]:
    play()
else:
    compare()
