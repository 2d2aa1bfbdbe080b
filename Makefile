# Modules without Go files only pin the version of a program.
MODULES := $(shell for m in $$(find . -name go.mod -not -path '*/testdata/*'); do d=$${m%/go.mod}; \
	[ -n "$$(find $$d -name '*.go' | head -1)" ] && echo $$d; done)
LINTER := $(CURDIR)/bin/golangci-lint
each = status=0; for m in $(MODULES); do (cd $$m && $(1)) || status=1; done; exit $$status

.PHONY: test race lint cross demo bench chaos

test: race lint

race:
	@$(call each,go test -race -parallel 24 ./...)

lint: $(LINTER)
	@$(call each,$(LINTER) run ./...)

$(LINTER): tools/lint/go.mod
	go build -C tools/lint -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

cross:
	@for target in darwin/arm64 windows/amd64 linux/arm64; do echo "go vet for $$target"; \
		($(call each,GOOS=$${target%/*} GOARCH=$${target#*/} go vet ./...)) || exit 1; done

demo:
	@go run ./examples/demo $(ARGS)

bench:
	go -C bench run . $(ARGS)

chaos:
	go -C test run ./chaos $(ARGS)
