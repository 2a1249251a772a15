"""AMD's own tools and runtimes, on Ironwave's HSA runtime."""

import os
import subprocess

import cases

IRONWAVE = "/opt/outside/bin/ironwave"


def on_rocm(*command: str) -> str:
    words = [IRONWAVE, "run", "--runtime=rocm", "--", *command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def rocminfo() -> None:
    listed = on_rocm("rocminfo")
    target = os.environ["IRONWAVE_TARGET"].split(":")[0]
    assert "*** Done ***" in listed and listed.count(f"Simulated {target}") == 2, listed


def clinfo() -> None:
    listed = on_rocm("clinfo")
    assert "AMD Accelerated Parallel Processing" in listed and "Simulated gfx" in listed, listed


def demo_on_hip() -> None:
    print(on_rocm(IRONWAVE, "demo", "--backend=hip"))


def demo_on_opencl() -> None:
    print(on_rocm(IRONWAVE, "demo", "--backend=opencl"))


def hip_features() -> None:
    source = os.path.join(os.path.dirname(__file__), "beneath.hip")
    build = ["hipcc", "-O2", f"--offload-arch={os.environ['IRONWAVE_TARGET']}", "-o", "beneath"]
    subprocess.run([*build, source], check=True)
    assert on_rocm("./beneath", "features") == "block 7\n"
    on_rocm("./beneath", "fault")


def hip_is_checked() -> None:
    for case, status in [("features", 0), ("race", 1)]:
        words = [IRONWAVE, "check", "--runtime=rocm", "--schedules=2", "./beneath", case]
        ended = subprocess.run(words, capture_output=True, text=True, check=False)
        assert ended.returncode == status, ended.stderr
        assert ("stream-race" in ended.stderr) == (case == "race"), ended.stderr


cases.run(rocminfo, clinfo, demo_on_hip, demo_on_opencl, hip_features, hip_is_checked)
