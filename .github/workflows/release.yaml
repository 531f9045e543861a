# A tag such as v1.2.3 makes a release: an archive and an image for each architecture, and the chart.
# The image is also pushed if the repository has the variable IMAGE (REGISTRY/PATH), and the
# secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes buildah
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal
          rustup default "$rust"
      - name: Test
        run: cargo test --locked
      - name: Build
        run: |
          binary=$(deploy/build-static archive)
          test "$("$binary" --version)" = "probelens ${GITHUB_REF_NAME#v}"
          deploy/pack-release "$binary" dist
          binary=$(deploy/build-static image)
          sudo deploy/test-image "$binary" "dist/probelens-${GITHUB_REF_NAME#v}-image-$ARCH.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Push the image
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          buildah login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          buildah manifest create probelens
          for archive in dist/*-image-*.tar; do
            buildah manifest add probelens "oci-archive:$archive"
          done
          buildah manifest push --all probelens "docker://$IMAGE:${GITHUB_REF_NAME#v}"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm package deploy/chart --destination dist
          (cd dist && sha256sum probelens-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
