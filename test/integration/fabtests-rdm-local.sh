#!/bin/bash
# fabtests' RDM commands pass on one host.
here=$(dirname "$0")
exec "$here/run-fabtests" -1 "$here/fabtests-rdm.list" "$@"
