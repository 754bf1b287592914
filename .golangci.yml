version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gochecknoinits
    - gocritic
    - godox
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # the errors of Close, Flush and printing
    rules:
      # These exports of upstreams are deprecated for everyone but the gateway package.
      - path: ^gateway/
        linters: [staticcheck]
        text: 'SA1019: .*\.(Sole|Ended|Vet|Interim|Announced|RootsChanged|Task) is deprecated: It is for the gateway package alone'
    paths:
      - node_modules

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
