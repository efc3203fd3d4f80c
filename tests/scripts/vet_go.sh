#!/bin/sh
# Runs `go vet` on the Go SDK, and on each role that is written with it. Usage: vet_go.sh GO
set -eu

go=$1
checkout=$(cd "$(dirname "$0")/../.." && pwd)
export GOOS=wasip1 GOARCH=wasm GOTOOLCHAIN=local
unset GOROOT

# Each role is a module of its own, which finds the SDK in `.remit`.
vet_role() {
    rm -rf "$role" && mkdir -p "$role/.remit"
    ln -s "$checkout/sdk/go" "$role/.remit/sdk"
    cp "$checkout/sdk/go/template/go.mod.in" "$role/go.mod"
    cp "$@" "$role"
    touch "$role/prompt.md"
    (cd "$role" && "$go" vet .)
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
role=$scratch/role

cd "$checkout/sdk/go"
"$go" vet $("$go" list -e ./... | grep -v /template)
# The template for a job of one's own needs that job's generated types, so only the tests build it.
for source in template/*.go "$checkout"/tests/roles/*/role.go; do
    [ "$source" = template/job.go ] || vet_role "$source"
done
vet_role "$checkout"/plugins/examples/go-api/*.go
