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
      - name: Allow user namespaces, which Ubuntu 24.04 keeps from programs without a profile
        run: |
          setting=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          if [ -e $setting ]; then echo 0 >$setting; fi
      # On cgroup v2, a group that holds processes cannot hand its controllers down.
      - name: Prepare cgroup v2 for the nested engines
        run: |
          cd /sys/fs/cgroup
          if [ -e cgroup.controllers ]; then
            mkdir init
            processes=$(cat cgroup.procs)
            for pid in $processes; do echo "$pid" >init/cgroup.procs || true; done # some have ended
            read -r controllers <cgroup.controllers
            for name in $controllers; do echo "+$name" >cgroup.subtree_control; done
          fi
      - name: Install what .ci/run builds on
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 npm
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  # It compiles everything once more, for which the other job has no time.
  race:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 && sudo apt-get install -y tmux
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: hack/race

  seatbelt:
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: hack/test -run Conformance
      - name: Build and test with Go, Node and Python inside the sandbox
        run: |
          go build -o "$RUNNER_TEMP/iflow" ./cmd/iflow
          hack/languages "$RUNNER_TEMP/iflow" sandbox-exec
