# Runs .ci/run on every pull request, and on the main branch.
name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # .ci/install is written for Debian 12.
      image: rust:1.95-bookworm
      # The tests of capture make network namespaces, and buildah makes mounts.
      options: --privileged --init
    env:
      PROBELENS_TEST_CRDS: /tmp/schemas
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            target
          key: cargo-${{ hashFiles('Cargo.lock') }}
      - run: rustup component add clippy rustfmt
      - run: .ci/fetch-schemas "$PROBELENS_TEST_CRDS"
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .github/install-rust
      - run: cargo run --locked -- demo
