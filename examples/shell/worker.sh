#!/usr/bin/env bash
# Books one order in an execution, exactly once however often it runs.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/runvars.sh"

if (($# != 4)); then
  echo "usage: worker.sh EXECUTION ORDER CENTS STATE_TOKEN (which is '' for a run's first step)" >&2 && exit 2
fi
execution=$(json_string "$1") order=$(json_string "$2") cents=$(json_string "$3") state_token=$(json_string "$4")

# A key is unique within its scope and node, so each order can use the same one.
# `stringValue` and `json` are never evaluated: an order named {{ vars.secret }} stays that text.
reply=$(runvars_call Apply '{
  "context": {
    "execution": '"$execution"',
    "scope": ["rows", '"$order"'],
    "node": "book",
    "idempotencyKey": "book",
    "stateToken": '"$state_token"'
  },
  "mutations": [
    {"operation": "OPERATION_INCREMENT", "variable": {"name": "revenue_cents"}, "value": {"json": '"$cents"'}},
    {"operation": "OPERATION_APPEND", "variable": {"name": "done"}, "value": {"stringValue": '"$order"'}}
  ]
}')

echo "revenue_cents=$(reply_field valueJson "$reply")"
echo "state_token=$(reply_field stateToken "$reply")"
