#!/bin/bash
# fabtests' data checks pass across two tcp rails.
here=$(dirname "$0")
exec "$here/run-fabtests" "$here/fabtests-data.list" "$@"
