# Needs a runner with an AMD GPU, ROCm in /opt/rocm, a C++ compiler and rustup. It never runs for a
# pull request, whose code would have the run of that machine.
name: ROCm

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: rocm

jobs:
  gpu:
    name: The HIP backend on an AMD GPU
    # Without such a runner the job would wait for a day.
    if: vars.ROCM_RUNNER == 'true'
    runs-on: [self-hosted, linux, rocm]
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 xtask test --backend hip
      - name: Time it against the raw driver
        # The goals were set on another GPU.
        continue-on-error: true
        run: cargo +1.95 xtask bench gpu hip
