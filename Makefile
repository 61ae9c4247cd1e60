.DEFAULT_GOAL := help
.PHONY: help test race oldest examples check lint lint-python bench lab soak fuzz api newest install-test cross image

MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))
EXAMPLES := $(filter ./examples/%,$(MODULES))
TAGS := lab,soak
# The last patch of the release that go.mod names.
OLDEST_GO := go1.26.8
# The linters come from conda-forge, by micromamba.
CONDA_PACKAGES := golangci-lint=2.12.2 ruff=0.16 mypy=2.3 httpx=0.28 types-requests
TOOLS := $(shell go env GOCACHE)/wayout-tools/$(firstword $(shell echo $(CONDA_PACKAGES) | cksum))/bin
FUZZTIME ?= 30s
SOAKTIME ?= 10m
IMAGE ?= localhost/wayout:latest
ARCHS ?= amd64 arm64
SYSTEMS ?= linux darwin windows
DIST ?= dist
NEWEST_CLIENT_GO := v0.38.0
NEWEST_GO := go1.27.3
# each runs a command in every module.
each = @set -e; for m in $(MODULES); do echo "$$m: $(subst $(TOOLS)/,,$(1))"; (cd $$m && $(1)); done

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

test: ## unit tests; needs Go alone
	go test ./...

race: ## unit tests under the race detector, but for the top folder's, which only read the source
	CGO_ENABLED=1 go test -race -vet=off $$(go list ./... | tail -n +2)

oldest: ## the same, on the oldest release of Go that go.mod allows
	grep -q "^go $(patsubst go%,%,$(basename $(OLDEST_GO)))\." go.mod
	GOTOOLCHAIN=$(OLDEST_GO) $(MAKE) race

examples: ## the unit tests of the examples and the tools, which are modules of their own
	@set -e; for m in $(EXAMPLES) $(filter ./tools/%,$(MODULES)); do go test -C $$m ./...; done

check: ## build and vet every module, and check that go.mod is tidy
	$(call each,go build -o /dev/null ./... && go vet -tags $(TAGS) ./... && go mod tidy -diff)

lint: $(TOOLS)/ruff ## golangci-lint on every module, tests too
	$(call each,$(TOOLS)/golangci-lint run ./...)

lint-python: $(TOOLS)/ruff ## ruff on all Python, and mypy --strict on the charm
	$(TOOLS)/ruff check --no-cache .
	$(TOOLS)/ruff format --no-cache --diff .
	$(TOOLS)/mypy --strict --cache-dir /dev/null examples/charm/src

$(TOOLS)/ruff:
	micromamba create -qy -p $(dir $(TOOLS)) --override-channels -c conda-forge $(CONDA_PACKAGES)

bench: ## benchmarks beside their peers; fails on an allocation or a low ratio
	go run ./internal/test/benchgate

lab: ## tests against a real API server, node and proxies; see internal/test/lab/README.md
	internal/test/lab/lab.sh install
	$(call each,go mod download)
	internal/test/lab/lab.sh run sh -ec 'cd internal/test/lab; \
		go test -count=1 -p 1 -timeout 30m $$(go list ./... | grep -Ev "/lab/(domain|pods)"); \
		for m in csi-driver operator; do go test -C ../../../examples/$$m -count=1 -tags lab -run Lab ./...; done; \
		go test -count=1 -p 1 -timeout 30m ./domain ./pods/...; \
		for m in csi-driver operator; do go test -C ../../../examples/$$m -count=1 -tags lab -run ^TestPod ./...; done'

soak: ## the unit tests and the real clients' cases at full length, then the lab under load and restarts for SOAKTIME
	go test -tags soak ./...
	internal/test/lab/lab.sh install
	go mod download -C internal/test/lab
	internal/test/lab/lab.sh run env ALL_CASES=1 go test -C internal/test/lab -count=1 -timeout 0 ./clients
	internal/test/lab/lab.sh run go test -C internal/test/lab -tags soak -run Soak -v -timeout 0 . -soak $(SOAKTIME)

api: ## record the exported API in api.txt
	go test . -run ExportedAPI -update

newest: ## test kube/... on the newest client-go, and the Go that it needs; go.mod has the oldest
	@set -e; dir=$$(mktemp -d); trap 'rm -rf $$dir' EXIT; cp go.mod go.sum $$dir; \
	export GOTOOLCHAIN=$(NEWEST_GO) GOFLAGS="-modfile=$$dir/go.mod -mod=mod -vet=off"; \
	go get k8s.io/client-go@$(NEWEST_CLIENT_GO) k8s.io/api@$(NEWEST_CLIENT_GO); \
	go test -gcflags='k8s.io/...=-N -l -dwarf=false' ./kube/... ./transport ./examples/quickstart

install-test: ## use the last commit from outside, by a git URL and by a module zip
	.ci/install-test

# The version and the commit come from git, since Go records neither in a worktree.
git = $(if $(wildcard .git),$(shell TZ=UTC git $(1) 2>/dev/null))
DIRTY := $(if $(call git,status --porcelain),+dirty)
COMMIT = $(addsuffix $(DIRTY),$(call git,rev-parse HEAD))
TAG = $(call git,describe --tags --exact-match --match 'v[0-9]*')
UNTAGGED = $(call git,log -1 --no-show-signature --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h)
VERSION = $(addsuffix $(DIRTY),$(or $(TAG),$(UNTAGGED)))
# The commit's day, so that a commit gives the same answer on any day. Without git it is today.
RELEASE_DAY ?= $(or $(call git,log -1 --no-show-signature --format=%cs),$(shell date -u +%F))
RELEASE_URL ?= https://github.com/wayout/wayout/releases/download/$(VERSION)
PLATFORMS = $(foreach os,$(SYSTEMS),$(ARCHS:%=$(os)-%))
RELEASE_IMAGES = $(if $(filter linux,$(SYSTEMS)),$(ARCHS:%=wayout-%.tar))

# static-OS-ARCH builds every command for one platform, once however many targets need it.
static-%:
	@echo "$(DIST)/$*"; CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build -trimpath -buildvcs=false \
		-ldflags '-s -w -X main.version=$(VERSION) -X github.com/wayout/wayout/cmd/internal/cli.commit=$(COMMIT)' -o "$(DIST)/$*/" ./cmd/...

cross: $(PLATFORMS:%=static-%) ## static binaries for each of SYSTEMS and ARCHS, in dist/

image: $(ARCHS:%=static-linux-%) ## an archive of the container image IMAGE for each of ARCHS, in dist/; needs no container engine
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; mkdir "$$work/programs"; \
	go build -C tools/image -o "$$work/image" .; \
	for arch in $(ARCHS); do echo "$(DIST)/wayout-$$arch.tar"; \
		cp "$(DIST)/linux-$$arch/wayout" "$(DIST)/linux-$$arch/kubectl-wayout" "$$work/programs"; \
		"$$work/image" -name "$(IMAGE)" -arch $$arch "$$work/programs" "$(DIST)/wayout-$$arch.tar"; done

.PHONY: release
release: cross $(if $(RELEASE_IMAGES),image) ## the archives, images, krew manifest and checksums of VERSION, in dist/
	@go run ./tools/release -version "$(VERSION)" -url "$(RELEASE_URL)" -day "$(RELEASE_DAY)" -images "$(RELEASE_IMAGES)" "$(DIST)" $(PLATFORMS)

fuzz: ## search with every fuzz target, for FUZZTIME each; make test runs their seeds
	@set -e; grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test "$$(dirname $$file)" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s; done
