export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: build module demo quick test test-extra lint bench soak tools generate profile

build: ## Build bin/plangate.
	go build -o bin/ ./cmd/plangate

module: ## Build bin/libplangate.so, which runs plangate inside Envoy. It needs Linux and a C compiler.
	CGO_ENABLED=1 go build -buildmode=c-shared -o bin/libplangate.so ./cmd/libplangate

demo: build ## Run Envoy, plangate and an echo API, and show them limiting.
	go build -o bin/ ./examples/echo
	@scripts/tools.sh envoy curl
	@scripts/demo.sh

quick: ## Run the tests that need only Go, without the race detector.
	go test -short $$(go list ./... | grep -Ev '/(e2e|bench)$$')

# One package runs at a time, as tests with real servers need the CPU to keep to their timeouts.
test: tools ## Run the tests, with the race detector. On Debian it needs only Go, Python and make.
	go test -race -p 1 -timeout 60m ./...

# An extra test has the build tag "extra", and a name that starts with TestExtra.
EXTRA_PACKAGES = $(sort $(dir $(shell grep -rlx --include '*_test.go' --exclude-dir .tools '//go:build extra' .)))
test-extra: ## Run the tests that need more: the soak, memory, the Helm chart, packaging, and other builds of Redis.
	@scripts/tools.sh --extra
	go test -race -p 1 -timeout 60m -tags extra -run '^TestExtra' $(EXTRA_PACKAGES)

lint: ## Run the linters and the type checks, of Go and of the dashboard.
	@scripts/tools.sh golangci-lint
	golangci-lint run --build-tags extra,install,peer ./...
	cd deploy/validate && golangci-lint run ./...
	go vet -tags extra,install,peer ./...
	go vet -C deploy/validate ./...
	scripts/check-dashboard.sh

BENCH ?= .
bench: ## Measure. BENCH picks benchmarks; ARGS is in docs/performance.md.
	@scripts/tools.sh envoy redis-server
	go test ./bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m -args $(ARGS)

profile: ## Take the CPU profile that guides the builds of the program and the module.
	$(MAKE) bench BENCH=Profile ARGS='-profile ../cmd/plangate/default.pgo'
	cp cmd/plangate/default.pgo cmd/libplangate/

SOAK ?= 10m
soak: tools ## Run mixed load with random faults for SOAK.
	go test -tags extra ./e2e -run '^TestExtraSoak' -v -count 1 -timeout 24h -args -soak $(SOAK)

tools: ## Fetch the programs that make test needs.
	@scripts/tools.sh

generate: ## Write envoy/envoy.yaml, the mesh manifests and the tables in the docs again.
	go run ./cmd/plangate envoy --door both --upstream api:8000 --service plangate-1:8081 --service plangate-2:8081 >envoy/envoy.yaml
	go run ./cmd/plangate envoy --door module --upstream api:8000 --store redis://redis:6379 --admin 0.0.0.0:8080 >envoy/module.yaml
	go generate ./deploy
	go run ./cmd/internal/docgen
