name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
          - {runner: macos-15, arch: amd64}
          - {runner: macos-15, arch: arm64}
    runs-on: ${{ matrix.runner }}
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
          name: ${{ matrix.runner }}-${{ matrix.arch }}
          path: dist

  publish:
    needs: build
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
      - uses: docker/setup-buildx-action@v3
      # Helm reads Docker's login.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: scripts/release/assemble.sh "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/release
      - id: pushed
        run: scripts/release/publish.sh "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/release >>"$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: dist/release/checksums.txt
      - uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ steps.pushed.outputs.image }}
          subject-digest: ${{ steps.pushed.outputs.digest }}
          push-to-registry: true
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/release/*
        env:
          GH_TOKEN: ${{ github.token }}
