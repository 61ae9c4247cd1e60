.DEFAULT_GOAL := help
.PHONY: help download test race oldest oldest-build examples check lint lint-python bench lab soak fuzz api newest newest-operator install-test cross image

MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))
EXAMPLES := $(filter ./examples/%,$(MODULES))
# ALIKE are the modules that share the library's dependencies. As one workspace, they have client-go analysed once.
ALIKE := $(filter-out ./examples/csi-driver/ ./tools/%,$(MODULES))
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
NEWEST_CONTROLLER_RUNTIME := v0.25.3
NEWEST_GO := go1.27.3
# QUICK leaves the generated code of Kubernetes unoptimised, in the builds that nothing else shares.
QUICK := -gcflags=all=-dwarf=false $(foreach p,k8s.io/api k8s.io/client-go,-gcflags='$(p)/...=-N -l -dwarf=false')
# RUN picks the tests of make newest and newest-operator. With ^$ it only compiles them.
RUN ?= .
# each runs a command in every module, or in those of its second argument, and fails at the end if one did.
each = @failed=; for m in $(or $(2),$(MODULES)); do echo "$$m: $(subst $(TOOLS)/,,$(1))"; (cd $$m && $(1)) || failed="$$failed $$m"; done; \
	[ -z "$$failed" ] || { echo "failed in$$failed"; exit 1; }

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

download: $(TOOLS)/ruff ## fetch the linters, every module's dependencies and the newest Go
	$(call each,go mod download)
	GOTOOLCHAIN=$(NEWEST_GO) go version

test: ## unit tests; needs Go alone
	go test ./...

# Without GORACE, each process that a test starts sleeps for a second as it ends.
# -short cuts only sweeps that have nothing concurrent. make test runs them whole.
race: ## unit tests under the race detector, but for the top folder's, which only read the source
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -short -vet=off $(QUICK) $$(go list ./... | tail -n +2)

oldest: ## the same, on the oldest release of Go that go.mod allows
	grep -q "^go $(patsubst go%,%,$(basename $(OLDEST_GO)))\." go.mod
	GOTOOLCHAIN=$(OLDEST_GO) $(MAKE) race

oldest-build: ## only compile what make oldest needs
	GOTOOLCHAIN=$(OLDEST_GO) CGO_ENABLED=1 go list -export -test -race $(QUICK) ./... >/dev/null

examples: ## the unit tests of the examples and the tools, which are modules of their own
	$(call each,go test ./...,$(EXAMPLES) $(filter ./tools/%,$(MODULES)))

check: ## build and vet every module, and check that go.mod is tidy
	$(call each,go build -o /dev/null ./... && go vet -tags $(TAGS) ./... && go mod tidy -diff)

lint: $(TOOLS)/ruff ## golangci-lint on every module, tests too
	@dir=$$(mktemp -d) && trap 'rm -rf $$dir' EXIT && export GOWORK=$$dir/go.work && go work init $(abspath $(ALIKE)) && \
		echo "golangci-lint run $(ALIKE:=...)" && $(TOOLS)/golangci-lint run $(ALIKE:=...)
	$(call each,$(TOOLS)/golangci-lint run ./...,$(filter-out $(ALIKE),$(MODULES)))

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
	internal/test/lab/lab.sh run sh -c 'cd internal/test/lab; status=0; try() { go test "$$@" || status=1; }; \
		try -count=1 -p 1 -timeout 30m $$(go list ./... | grep -Ev "/lab/(domain|pods)"); \
		for m in csi-driver operator; do try -C ../../../examples/$$m -count=1 -tags lab -run Lab ./...; done; \
		try -count=1 -p 1 -timeout 30m ./domain ./pods/...; \
		for m in csi-driver operator; do try -C ../../../examples/$$m -count=1 -tags lab -run ^TestPod ./...; done; \
		(cd ../../.. && go run ./internal/test/benchgate -lab -turns 5) || status=1; \
		exit $$status'

soak: ## the unit tests and the real clients' cases at full length, then the lab under load and restarts for SOAKTIME
	go test -tags soak ./...
	internal/test/lab/lab.sh install
	go mod download -C internal/test/lab
	internal/test/lab/lab.sh run env ALL_CASES=1 go test -C internal/test/lab -count=1 -timeout 0 ./clients
	internal/test/lab/lab.sh run go test -C internal/test/lab -tags soak -run Soak -v -timeout 0 . -soak $(SOAKTIME)

api: ## record the exported API in api.txt
	go test . -run ExportedAPI -update

# upgraded tests the packages of its second argument, with the modules of its first in a copy of go.mod.
upgraded = dir=$$(mktemp -d) && trap 'rm -rf $$dir' EXIT && cp go.mod go.sum $$dir && export GOTOOLCHAIN=$(NEWEST_GO) && \
	go get -modfile=$$dir/go.mod $(1) && go test -modfile=$$dir/go.mod -mod=mod -vet=off $(QUICK) -run '$(value RUN)' $(2)

newest: ## test kube/... on the newest client-go and Go; go.mod has the oldest
	@$(call upgraded,k8s.io/client-go@$(NEWEST_CLIENT_GO) k8s.io/api@$(NEWEST_CLIENT_GO),./kube/... ./transport ./examples/quickstart)

# It takes the client-go that controller-runtime asks for, since it may not compile with a later one.
newest-operator: ## test the example operator on the newest controller-runtime and Go
	@cd examples/operator && $(call upgraded,sigs.k8s.io/controller-runtime@$(NEWEST_CONTROLLER_RUNTIME),./...)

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
