#!/bin/sh
# Makes the namespace at TEMPORAL_ADDRESS, with the search attributes for repositories and ideas. It is safe to run again.
set -eu
namespace=${TEMPORAL_NAMESPACE:-default}

# The server opens its port before it is ready, and learns of a new namespace a few seconds late.
patiently() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 2
  done
  return 1
}

make_namespace() {
  temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$namespace" --retention 336h
}

patiently make_namespace
patiently temporal operator search-attribute create --namespace "$namespace" \
  --name E3dRepo --type Keyword --name E3dIdea --type Keyword
