# A tag such as v1.2.3 makes a release: archives for Linux and macOS, images, the chart, a krew
# manifest and checksums. If the repository has the variable IMAGE (REGISTRY/PATH), and the secrets
# REGISTRY_USER and REGISTRY_PASSWORD, the image is pushed there, and the chart that names it to
# IMAGE/chart.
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
  archive:
    strategy:
      matrix:
        # A Linux archive needs the glibc that it was built with, or a newer one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .github/install-rust
      - name: Build
        run: |
          cargo build --locked --release
          test "$(target/release/probelens --version)" = "probelens ${GITHUB_REF_NAME#v}"
          target/release/probelens demo
          deploy/pack-release target/release/probelens dist
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: dist

  image:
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
      - run: .github/install-rust
      - run: sudo apt-get update && sudo apt-get install --yes buildah
      - run: cargo test --locked
      - name: Build
        run: |
          mkdir dist
          binary=$(deploy/build-static)
          sudo deploy/test-image "$binary" "dist/probelens-${GITHUB_REF_NAME#v}-image-$ARCH.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.arch }}
          path: dist

  publish:
    needs: [archive, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: deploy/finish-release dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$IMAGE"
      - name: Push the image, and then the chart
        if: vars.IMAGE != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          buildah login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          buildah manifest create probelens
          for archive in dist/*-image-*.tar; do
            buildah manifest add probelens "oci-archive:$archive"
          done
          buildah manifest push --all probelens "docker://$IMAGE:${GITHUB_REF_NAME#v}"
          helm registry login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          helm push "dist/probelens-${GITHUB_REF_NAME#v}.tgz" "oci://$IMAGE/chart"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
