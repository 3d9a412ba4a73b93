#!/bin/bash
# fabtests' data checks pass across two rxm rails.
here=$(dirname "$0")
exec "$here/run-fabtests" -r 'tcp;ofi_rxm' "$here/fabtests-data.list" "$@"
