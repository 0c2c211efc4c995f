PREFIX ?= /usr/local
BENCH ?= .
VERSION ?= $(shell packaging/version.sh)

# go-nvml's header is full of deprecation warnings.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations
# With immediate binding the agent would not start on a machine without NVIDIA's driver.
GO_LDFLAGS := -s -w -extldflags=-Wl,-z,lazy -X github.com/fleetload/fleetload/shared/program.version=$(VERSION)
LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build run demo test e2e e2e-packages bench lint install packages clean

build:
	go build -ldflags '$(GO_LDFLAGS)' -o bin/ ./aggregator/cmd/fleetload ./agent/cmd/fleetload-agent

run: build
	@exec e2e/local.sh run

demo: build
	go build -o bin/ ./e2e/cmd/fleetload-simulate
	@exec e2e/local.sh demo

# TESTFLAGS=-race adds the race detector. Property tests are seeded; RAPID_SEED=0 draws new cases.
export RAPID_SEED ?= 1
# Results are never cached, because Go cannot see that the end-to-end tests depend on the programs.
test:
	go test -count=1 $(TESTFLAGS) ./...

e2e:
	go test -tags e2e -count=1 -timeout 30m -skip '^TestPackage' $(TESTFLAGS) ./e2e/rigs/...

# These are apart because they compile everything for two architectures, and boot an emulated guest.
e2e-packages:
	go test -tags e2e -count=1 -timeout 2h -run '^TestPackage' $(TESTFLAGS) ./e2e/rigs

bench:
	go test -run '^$$' -bench '^Benchmark($(BENCH))$$' -benchtime 1x -timeout 2h ./e2e/bench

lint:
	go run $(LINTER) run
	go vet -tags e2e,manual ./...
	aggregator/web/check.sh

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/fleetload bin/fleetload-agent '$(DESTDIR)$(PREFIX)/bin'

packages:
	VERSION='$(VERSION)' GO_LDFLAGS='$(GO_LDFLAGS)' packaging/build.sh

clean:
	rm -rf bin dist .run .tools
