.PHONY: build test check bench release test-image

build: ## Both commands, in bin/
	go build -o bin/ ./cmd/...

test: ## The tests that need only Go
	go test ./...

check: ## Every check, with real servers
	bash .ci/run

bench: ## The figures in the docs
	go run ./test/bench

release: ## Archives, charts and checksums in dist/; needs VERSION and helm
	scripts/release.sh "$(VERSION)"

test-image: ## Builds the Dockerfile with buildah, and runs the result; needs root
	go test -tags servers -count=1 -timeout 30m -run TestImage ./test/release -image
