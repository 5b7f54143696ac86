#!/usr/bin/env bash
# Plays the workflow engine: runs worker.sh for each "ORDER CENTS" line of its input, and completes the run.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source-path=SCRIPTDIR
source "$here/runvars.sh"

if (($# != 1)); then
  echo "usage: run.sh EXECUTION <ORDERS" >&2 && exit 2
fi
execution=$1 state_token=

# Records a lifecycle event, given as a request's other fields. Starting and completing are safe to repeat.
record() {
  runvars_call RecordLifecycle '{
    "context": {"execution": '"$(json_string "$execution")"', "stateToken": '"$(json_string "$state_token")"'}, '"$1"'
  }'
}

reply=$(record '"lifecycle": "LIFECYCLE_STARTED", "workflow": "orders"')
state_token=$(reply_field stateToken "$reply")

# Each step gets the token of the one before. If Redis has lost that state, the step fails, and with it this script.
while read -r order cents || [[ -n $order ]]; do
  outputs=$("$here/worker.sh" "$execution" "$order" "$cents" "$state_token")
  state_token=${outputs##*state_token=}
  echo "${outputs%%$'\n'*}"
done

# Someone may have paused the run meanwhile, and completing it would delete its variables.
reply=$(record '"lifecycle": "LIFECYCLE_COMPLETED", "ifState": ["STATE_RUNNING"]')
echo "state=$(reply_field state "$reply")"
