GO_MODS := $(shell find . -name go.mod -not -path '*/testdata/*' | sort)
# modules lists the modules that hold a file matching $(1).
modules = $(foreach m,$(GO_MODS:/go.mod=),$(if $(shell find $(m) -name '$(1)'),$(m)))
# each runs $(2) in every module of $(1), and fails at the end if one did.
each = status=0; for m in $(1); do (cd $$m && $(2)) || status=1; done; exit $$status
COMPILE := go list -export -deps -f '{{""}}'
TEST := go test -vet=off -p 4 -parallel 24

# The root module is vetted and linted as the race detector compiles it. Only the operator needs
# client-go's clientset there, which takes minutes to compile, and so is compiled one way.
AS_RACED = GOFLAGS="$$(go env GOFLAGS) -race"

CODE := $(call modules,*.go)
NESTED := $(filter-out .,$(CODE))
# These modules ship nothing, and are on a newer client-go, which takes minutes
# to compile again for the race detector.
UNRACED := ./bench ./sim/conformance
RACED := $(filter-out $(UNRACED),$(call modules,*_test.go))
# These packages' tests never sleep, and would starve the servers of the others.
BUSY := /(sim|simcmd|safety)(/|$$)
# A simulation is one goroutine, and ten times as slow under the race detector. That gets
# these tests, which run simulations side by side in each way that the product does.
CONCURRENT := ^(TestCancellationStopsEverything|TestTuneComparesTheLibraries|TestAFailureComesWithItsReplayCommand|TestOutputAndStatus|ExamplePlan)$$
# This one holds dozens of terms on one API server, and needs both cores for it.
ALONE := test/kube
# controller-runtime takes minutes to compile, so these come last. operator/newest runs
# them again on its newest version.
OPERATOR := /operator(/|$$)
LINTER ?= $(CURDIR)/bin/golangci-lint

.PHONY: test compile compile-rest busy alone race unraced operator operator-figures lint cross demo bench chaos

# The tests on servers mostly sleep, so what they don't need is compiled and linted meanwhile.
test: compile
	@nice -n 19 $(MAKE) -sk compile-rest lint & meanwhile=$$!; $(MAKE) -sk busy alone race; status=$$?; \
		wait $$meanwhile || status=1; $(MAKE) -sk unraced operator && exit $$status

# Compiling at full priority beside running elections would starve them, so it is done first.
compile:
	@$(call each,. test/peers,$(COMPILE) $$(go list ./... | grep -Ev '$(OPERATOR)'))
	@$(call each,tools/etcd test/peers/v0.23,$(COMPILE) tool)
	@$(call each,$(RACED),$(COMPILE) -race -test $$(go list ./... | grep -Ev '$(OPERATOR)'))

compile-rest:
	@$(call each,$(NESTED),$(COMPILE) -test ./...)
	@$(call each,operator/newest,$(COMPILE) tool)
	@$(COMPILE) -race -test ./operator/...

busy:
	@$(TEST) $$(go list ./... | grep -E '$(BUSY)')
	@$(TEST) -race -run '$(CONCURRENT)' ./sim ./cmd/leasehold/internal/simcmd

alone:
	@$(TEST) -race ./$(ALONE)

race:
	@$(call each,$(RACED),$(TEST) -race $$(go list ./... | grep -Ev '$(BUSY)|$(OPERATOR)|/$(ALONE)$$'))

unraced:
	@$(call each,$(UNRACED),$(TEST) ./...)

operator:
	@$(TEST) -race ./operator/...
	@cd operator/newest && $(TEST) github.com/leasehold/leasehold/operator

operator-figures:
	LEASEHOLD_FIGURES=1 $(TEST) -count 1 -v -timeout 1h ./operator/example $(ARGS)

lint: $(LINTER)
	@export $(AS_RACED); go vet ./... && $(LINTER) run ./...
	@$(call each,$(NESTED),go vet ./... && $(LINTER) run ./...)

$(CURDIR)/bin/golangci-lint: tools/lint/go.mod
	go build -C tools/lint -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

cross:
	@for target in darwin/arm64 windows/amd64 linux/arm64; do echo "go vet for $$target"; \
		($(call each,$(CODE),GOOS=$${target%/*} GOARCH=$${target#*/} go vet ./...)) || exit 1; done

demo:
	@go run ./examples/demo $(ARGS)

bench:
	go -C bench run . $(ARGS)

chaos:
	go run ./test/chaos/chaos $(ARGS)
