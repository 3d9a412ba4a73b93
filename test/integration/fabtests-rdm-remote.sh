#!/bin/bash
# fabtests' RDM commands pass across two hosts with two rails.
here=$(dirname "$0")
exec "$here/run-fabtests" "$here/fabtests-rdm.list" "$@"
