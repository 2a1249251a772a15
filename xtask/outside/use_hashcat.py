"""hashcat's HIP backend finds a word whose hash is made here."""

import hashlib
import subprocess

import cases

WORD = "w4ve"


def recover(mode: int, algorithm: str) -> None:
    digest = hashlib.new(algorithm, WORD.encode()).hexdigest()
    command = ["hashcat", "--quiet", "--potfile-disable", "--backend-ignore-opencl", "-d1", "-O"]
    command += [f"-m{mode}", "-a3", digest, "?l?d?l?l"]
    ended = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert f"{digest}:{WORD}" in ended.stdout.splitlines(), ended.stdout


def md5() -> None:
    recover(0, "md5")


cases.run(md5)
