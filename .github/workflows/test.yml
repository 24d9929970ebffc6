name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # hack/engines wants Debian and root, and the engines want the runner's kernel.
    container:
      image: golang:1.26-bookworm
      options: --privileged --volume /var/tmp
    steps:
      - name: Install what .ci/run builds on
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 npm
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  seatbelt:
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: hack/test -run Conformance
