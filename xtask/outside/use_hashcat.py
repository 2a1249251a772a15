"""hashcat's HIP backend finds a word whose hash is made here."""

import hashlib
import os
import subprocess

import cases

WORD = "w4ve"


def recover(mode: int, algorithm: str) -> None:
    digest = hashlib.new(algorithm, WORD.encode()).hexdigest()
    command = ["hashcat", "--quiet", "--potfile-disable", "--backend-ignore-opencl", "-d1", "-O"]
    command += [f"-m{mode}", "-a3", digest, "?l?d?l?l"]
    # hashcat fills buffers in proportion to the compute units: over 20 GB for the default 104.
    small = os.environ | {"IRONWAVE_COMPUTE_UNITS": "2"}
    ended = subprocess.run(command, env=small, stdout=subprocess.PIPE, text=True, check=False)
    assert f"{digest}:{WORD}" in ended.stdout.splitlines(), ended.stdout


def md5() -> None:
    recover(0, "md5")


cases.run(md5)
