"""Findings fail the tests that cause them, and no others."""

import re
from xml.etree import ElementTree

import pytest

SUITE = """
import subprocess, sys, unittest
import pytest
from opencl_bugs import launch

def test_clean(): launch(4)
def test_overrun(): launch(5)
def test_same_overrun(): launch(5)
def test_never_waits(): launch(5, waits=False)
def test_faults(): launch(1 << 16, waits=False)
def test_clean_again(): launch(4)
def test_warning(): launch(1024, "flag")
def test_also_asserts(): launch(5); assert 1 == 2
def test_then_skips(): launch(5); pytest.skip()
def test_child(): subprocess.run([sys.executable, "-c", "from opencl_bugs import *; launch(5)"])

@pytest.mark.xfail(strict=True)
def test_known(): launch(5)

@pytest.fixture
def before(): launch(5)
def test_setup(before): pass

@pytest.mark.ironwave_expect("out-of-bounds", kernel="fi*")
def test_expected(): launch(5)
@pytest.mark.ironwave_expect("out-of-bounds")
def test_expected_in_setup(before): pass
@pytest.mark.ironwave_expect("out-of-bounds")
def test_not_found(): launch(4)
@pytest.mark.ironwave_expect("out-of-bounds", kernel="flag")
def test_other_kernel(): launch(5)
@pytest.mark.ironwave_expect("out-of-bounds", targets="gfx11*")
def test_other_target(): launch(4)
@pytest.mark.ironwave_expect("out_of_bounds")
def test_wrong_marker(): pass

class Old(unittest.TestCase):
    def test_unittest(self): launch(5)
"""
FOUND = "error[out-of-bounds]: kernel `fill` writes 4 bytes at offset 16"
FAILED = {
    "overrun": ["failure", FOUND, "data[get_global_id(0)] = 1", "replay: pytest --ironwave"],
    "same_overrun": ["failure", FOUND],
    "never_waits": ["failure", FOUND],
    "faults": ["failure", "error[out-of-bounds]"],
    "also_asserts": ["failure", FOUND, "assert 1 == 2"],
    "then_skips": ["failure", FOUND],
    "child": ["failure", FOUND],
    "known": ["skipped"],
    "setup": ["error", FOUND],
    "not_found": ["failure", "did not find what the test expects: `out-of-bounds`"],
    "other_kernel": ["failure", FOUND, "`out-of-bounds` in kernel `flag`"],
    "wrong_marker": ["error", "takes some of stream-race"],
    "unittest": ["failure", FOUND],
}


def results(path):
    """The tests that did not pass, each with its outcome and its text."""
    cases = ElementTree.parse(path).iter("testcase")
    return {it.get("name")[5:]: f"{it[0].tag} {it[0].text}" for it in cases if len(it)}


@pytest.mark.parametrize("workers", ["", "-n 2"])
def test_each_test_has_its_own_findings(shell, tmp_path, workers):
    status, output = shell(f"pytest --ironwave --junitxml r.xml {workers}", test_it=SUITE)
    failed = results(tmp_path / "r.xml")
    assert (status, failed.keys()) == (1, FAILED.keys())
    for name, parts in FAILED.items():
        assert [it for it in parts if it not in failed[name]] == [], name
    assert FOUND in output and "FindingWarning: warning[kernel-race]" in output
    assert "ironwave: checked 18 tests on gfx90a" in output


def test_hip_python_goes_on_after_a_fault(shell, tmp_path):
    suite = """
import numpy as np
import pytest
from hip import hip, hiprtc

def ok(result):
    assert int(result[0]) == 0
    return result[-1]

source = b'extern "C" __global__ void crash() { *(volatile int *)8 = 1; }'
program = ok(hiprtc.hiprtcCreateProgram(source, b"crash.hip", 0, [], []))
ok(hiprtc.hiprtcCompileProgram(program, 0, []))
ok(hiprtc.hiprtcGetCode(program, code := bytearray(ok(hiprtc.hiprtcGetCodeSize(program)))))
crash = ok(hip.hipModuleGetFunction(ok(hip.hipModuleLoadData(code)), b"crash"))
streams = [ok(hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking)) for _ in range(2)]
data = ok(hip.hipMalloc(4))

def launch(stream):
    ok(hip.hipModuleLaunchKernel(crash, 1, 1, 1, 1, 1, 1, 0, stream, None, None))

def test_waits(): launch(streams[0]); hip.hipDeviceSynchronize()
def test_never_waits(): launch(streams[1]); launch(None)
def test_race():
    for stream in streams: ok(hip.hipMemsetAsync(data, 1, 4, stream))
    ok(hip.hipDeviceSynchronize())
def test_clean():
    for stream in [*streams, None]:
        ok(hip.hipMemsetAsync(data, 7, 4, stream))
        ok(hip.hipStreamSynchronize(stream))
    ok(hip.hipMemcpyDtoH(host := np.zeros(4, np.uint8), data, 4))
    assert host.tolist() == [7] * 4 and int(hip.hipGetLastError()[0]) == 0
"""
    assert shell("pytest --ironwave --junitxml r.xml", test_it=suite)[0] == 1
    failed = results(tmp_path / "r.xml")
    kinds = {name: re.findall(r"error\[(.*?)\]", text) for name, text in failed.items()}
    fault = ["out-of-bounds"]
    assert kinds == {"waits": fault, "never_waits": fault, "race": ["stream-race"]}


def test_each_target_has_a_session(shell, tmp_path):
    suite = "from opencl_bugs import *\ndef test_it(option): launch(5 if 'gfx10' in target else 4)"
    conftest = """
import pytest, opencl_bugs
def pytest_addoption(parser): parser.addoption("--mine")
@pytest.fixture
def option(request): assert request.config.option.mine == "a b"
"""
    command = (
        "pytest --ironwave-target gfx1030 --ironwave-target gfx90a --mine 'a b' --junitxml r.xml"
    )
    status, output = shell(command, test_it=suite, conftest=conftest)
    assert status == 1 and "--ironwave-target=gfx1030 test_it.py::test_it" in output
    assert [list(results(tmp_path / f"r.{it}.xml")) for it in ("gfx1030", "gfx90a")] == [["it"], []]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("launch(5)", 2),
        ("def test_it(): launch(5); raise KeyboardInterrupt", 2),
        ("def test_it(): launch(5); os._exit(9)", 9),
    ],
    ids=["import", "interrupt", "crash"],
)
def test_no_finding_is_lost(shell, body, status):
    suite = f"import os\nfrom opencl_bugs import *\n{body}"
    result = shell("pytest --ironwave", test_it=suite)
    assert result[0] == status and FOUND in result[1]


def test_suppressions_and_settings_in_files(shell, tmp_path):
    (tmp_path / "known bugs").write_text("version 1\r\nout-of-bounds fill\r\n", "utf-16")
    options = "--ironwave --ironwave-suppressions='known bugs'"
    (tmp_path / "pytest.ini").write_text(f"[pytest]\naddopts = {options}\n")
    suite = "from opencl_bugs import *\ndef test_it(): launch(5)"
    main = "import pytest; print('status', int(pytest.main([])))"
    status, output = shell("python main.py", test_it=suite, main=main)
    assert status == 0 and "checked 1 test on" in output and output.endswith("status 0\n")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("pytest --ironwave -W error", 0, "nothing was checked"),
        ("pytest --ironwave-target gfx9000", 4, "gfx9000"),
        ("pytest --ironwave --ironwave-suppressions absent.txt", 4, "absent.txt"),
        ("ironwave check --schedules 1 -- pytest --ironwave", 2, "and not both"),
    ],
)
def test_what_is_not_checked_says_so(shell, command, status, message):
    result = shell(command, test_it="def test_it(): pass")
    assert result[0] == status and message in result[1]
