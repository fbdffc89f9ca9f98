name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: checks-${{ hashFiles('Cargo.lock') }}
      - run: .ci/run

      - name: Deploy an example with the action
        id: deploy
        uses: ./
        with:
          binary: target/debug/backstay
          command: deploy
          path: examples/settings
          parameters: Stage=live
          arguments: --local
      - env:
          LEVEL: ${{ fromJSON(steps.deploy.outputs.outputs).LogLevel }}
        run: test "$LEVEL" = warning

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo run --locked -- plan examples/orders --offline
