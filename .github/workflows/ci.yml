name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # A vulnerability can be published when nothing here changes.

permissions:
  contents: read

jobs:
  checks:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: golang:1.26-bookworm # .ci/run installs Debian's packages.
      options: --privileged # interop/clients/run makes network and process namespaces.
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # .ci/install fetches the module from this clone.
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The checkout belongs to another user than the container's.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run

  govulncheck:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - run: go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./...
