# .ci/run keeps the tools that it installs here, so they are found if nothing else is.
export PATH := $(PATH):$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcpgate-ci/lint/bin

.PHONY: check vet lint test build ci release

# Run this before you send a change. It needs Go and golangci-lint 2.
check: vet lint test

vet:
	go vet ./...

lint:
	@command -v golangci-lint >/dev/null || { echo "install golangci-lint 2, or run make ci, which fetches it" >&2; exit 2; }; \
	golangci-lint run

test:
	go test ./...

build:
	go build ./cmd/mcpgate

# This runs every check, and installs what they need.
ci:
	.ci/run

release:
	scripts/release
