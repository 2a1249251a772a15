name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Everything that needs no GPU
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  beneath-rocm:
    name: AMD's runtimes on the simulator
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --privileged # the task mounts and enters a Debian system of its own
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes mmdebstrap
      - run: cargo xtask outside --seconds 900 rocm oracle backend-hip6 backend-hip7 backend-opencl
      - run: cargo xtask outside --seconds 900 --target gfx1100 rocm backend-hip6 backend-hip7 backend-opencl
