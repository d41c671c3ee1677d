name: ci

on:
  push:
    branches: ["**"]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    # A branch's push or a pull request gets the gate. A release's tag, the schedule and a run by hand get every check.
    # That takes over 90 minutes on two cores, and GitHub ends any job after six hours.
    timeout-minutes: ${{ (github.event_name == 'pull_request' || github.event_name == 'push' && github.ref_type == 'branch') && 45 || 330 }}
    env:
      TIER: ${{ (github.event_name == 'pull_request' || github.event_name == 'push' && github.ref_type == 'branch') && 'gate' || 'full' }}
      # No later build would use these files, and the disk is small.
      CARGO_INCREMENTAL: "0"
    container:
      # .ci/run installs Debian's packages.
      image: rust:1.95-bookworm
      # The tests make network namespaces, leave killed processes for init to collect, and run Chromium.
      options: --privileged --init --shm-size 1g
      volumes:
        - /usr/local/lib/android:/unused/android
        - /usr/share/dotnet:/unused/dotnet
    steps:
      - name: Free disk space, of which GitHub promises only 14 GB
        if: env.TIER == 'full' && runner.environment == 'github-hosted'
        run: find /unused -mindepth 2 -delete
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run "$TIER"
