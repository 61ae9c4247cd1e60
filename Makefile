.DEFAULT_GOAL := help
.PHONY: help test race check lint bench lab fuzz

MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))
LINT_VERSION := v2.12.2
LINT := $(shell go env GOCACHE)/wayout-tools/$(LINT_VERSION)/golangci-lint
FUZZTIME ?= 30s
# each runs a command in every module.
each = @set -e; for m in $(MODULES); do echo "$$m: $(subst $(LINT),golangci-lint,$(1))"; (cd $$m && $(1)); done

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

test: ## unit tests; needs Go alone
	go test ./...

race: ## unit tests under the race detector
	go test -race ./...

check: ## build and vet every module, and check that go.mod is tidy
	$(call each,go build -o /dev/null ./... && go vet ./... && go mod tidy -diff)

lint: $(LINT) ## golangci-lint on every module, tests too
	$(call each,$(LINT) run ./...)

$(LINT):
	GOBIN=$(dir $(LINT)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

bench: ## benchmarks beside their peers; fails on an allocation or a low ratio
	go run ./internal/benchgate

lab: ## tests against a real API server and proxies; see internal/lab/README.md
	internal/lab/lab.sh install
	$(call each,go mod download)
	internal/lab/lab.sh run go test -C internal/lab -count=1 -timeout 30m ./...

fuzz: ## every fuzz target, for FUZZTIME each
	@set -e; grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test "$$(dirname $$file)" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME); done
