#!/bin/sh
# Generates the Python and TypeScript types of wit/role.wit, which an author's editor reads.
# Usage: generate-types.sh COMPONENTIZE_PY JCO ROOT. It replaces ROOT/python/types and ROOT/js/types.
set -eu

if [ $# -ne 3 ]; then
    echo "usage: $0 COMPONENTIZE_PY JCO ROOT" >&2
    exit 2
fi
componentize_py=$1
jco=$2
root=$3
wit=$(dirname "$0")/../wit

generated=$(mktemp -d)
trap 'rm -rf "$generated"' EXIT
"$componentize_py" -q -d "$wit" -w tools bindings "$generated/python"
"$jco" guest-types "$wit" -q -n tools -o "$generated/js"

# Keep only what the SDKs import. The rest supports asynchronous calls, or lists the interfaces again.
rm -rf "$root/python/types" "$root/js/types"
mkdir -p "$root/python/types" "$root/js/types"
cp -R "$generated/python/wit_world" "$generated/python/componentize_py_types.py" "$root/python/types"
cp -R "$generated/js/interfaces" "$root/js/types"
