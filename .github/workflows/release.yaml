name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release-${{ github.ref }}

jobs:
  # For a tag, that workflow runs `.ci/run full`.
  checks:
    uses: ./.github/workflows/ci.yaml

  linux:
    strategy:
      matrix:
        arch: [amd64, arm64]
    runs-on: ubuntu-24.04
    # With the runner's own glibc, the command line would not start on older systems.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: matrix.arch == 'arm64'
        run: apt-get update && apt-get install -y --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: scripts/release/build.sh ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: dist
          overwrite: true

  macos:
    strategy:
      matrix:
        arch: [amd64, arm64]
    runs-on: macos-15
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/release/build.sh ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: macos-${{ matrix.arch }}
          path: dist
          overwrite: true

  # The release is a draft until the last step, so this job can run again after any failure.
  publish:
    needs: [checks, linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: azure/setup-helm@v4
      - uses: anchore/sbom-action/download-syft@v0
      # The image with the fence agents runs apt for arm64.
      - uses: docker/setup-qemu-action@v3
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v3
      # Helm reads Docker's login.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: scripts/release/assemble.sh "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/release
      - run: scripts/release/draft.sh "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/release
        env:
          GH_TOKEN: ${{ github.token }}
      - id: pushed
        run: scripts/release/push-images.sh "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/release >>"$GITHUB_OUTPUT"
      # GitHub refuses a private repository's attestations on every plan but Enterprise Cloud.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: dist/release/checksums.txt
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ steps.pushed.outputs.image }}
          subject-digest: ${{ steps.pushed.outputs.digest }}
          push-to-registry: true
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ steps.pushed.outputs.agents-image }}
          subject-digest: ${{ steps.pushed.outputs.agents-digest }}
          push-to-registry: true
      - run: scripts/release/publish.sh "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/release
        env:
          GH_TOKEN: ${{ github.token }}
