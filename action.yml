name: Ironwave
description: Checks HIP, OpenCL and Triton programs for GPU bugs, with no GPU

inputs:
  run:
    description: The shell command to check. With none, the action only installs the program.
  working-directory:
    description: Where the command runs, and where the reports are written.
    default: .
  target:
    description: The GPUs to check on, such as gfx942,gfx1100 or all.
  shard:
    description: The part of the check to run, such as 1/4.
  baseline:
    description: An earlier JSON report, whose findings do not fail the check.
  args:
    description: More options of `ironwave check`, quoted as for a shell.
  report:
    description: The reports are written to this path with .json, .sarif and .xml added.
    default: ironwave

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$({ ldd --version; find Cargo.* crates -type f -print0 | sort -z | xargs -0 sha256sum; } | sha256sum)
        echo "key=ironwave-$RUNNER_ARCH-${hash%% *}" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ironwave
        key: ${{ steps.source.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path crates/cli --root "$RUNNER_TEMP/ironwave"
    # Now, because a job that finds a bug fails, and a failed job saves nothing.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ironwave
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: echo "$RUNNER_TEMP/ironwave/bin" >>"$GITHUB_PATH"
    - id: check
      if: inputs.run != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORT: ${{ inputs.report }}
      run: |
        words=$(printf %s "$INPUT_ARGS" | xargs --no-run-if-empty printf '%s\n')
        mapfile -t args < <(printf %s "$words")
        ironwave check "${args[@]}" \
          --json="$INPUT_REPORT.json" --sarif="$INPUT_REPORT.sarif" --junit="$INPUT_REPORT.xml" \
          ${INPUT_TARGET:+"--target=$INPUT_TARGET"} ${INPUT_SHARD:+"--shard=$INPUT_SHARD"} \
          ${INPUT_BASELINE:+"--baseline=$INPUT_BASELINE"} -- bash -eo pipefail -c "$INPUT_RUN"
