#!/bin/bash
# fabtests' data checks pass on one host.
here=$(dirname "$0")
exec "$here/run-fabtests" -1 "$here/fabtests-data.list" "$@"
