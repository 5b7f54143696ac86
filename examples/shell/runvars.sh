# shellcheck shell=bash
# Calls a runvars sidecar with bash and grpcurl. Source this file.

# Prints its argument as a JSON string, so that no character of it can change the request around it.
json_string() {
  local LC_ALL=C text=$1 code character escape
  text=${text//\\/"\\\\"}
  text=${text//\"/'\"'}
  for ((code = 1; code < 32; code++)); do
    printf -v escape '\\u%04x' "$code"
    printf -v character '%b' "$escape"
    text=${text//"$character"/"$escape"}
  done
  printf '"%s"' "$text"
}

# Prints the first string field with the given name in a reply. Its escapes are left as they are.
reply_field() {
  local pattern=$'\n *"'$1'": "(([^"\\]|\\.)*)"'
  [[ $2 =~ $pattern ]] && printf '%s\n' "${BASH_REMATCH[1]}"
}

# Sends a JSON request to an RPC of VariableService and prints the reply. It sends the same request
# again after a failure that may pass, so a write must carry an idempotency key.
runvars_call() {
  local rpc=$1 request=$2 address=${RUNVARS_ADDRESS:-127.0.0.1:7411} status delay
  local flags=(-plaintext -connect-timeout 2 -max-time 10 -d @)
  if [[ -n ${TRACEPARENT:-} ]]; then flags+=(-rpc-header "traceparent: $TRACEPARENT"); fi
  # grpcurl would replace bytes that are not UTF-8, which could make two different ids the same.
  iconv -f UTF-8 -t UTF-8 <<<"$request" >/dev/null || { echo "The request is not UTF-8 text." >&2 && return 2; }

  for delay in 0 0.1 0.2 0.4 0.8 1.6 3.2 6.4; do
    sleep "$delay"
    grpcurl "${flags[@]}" -- "$address" "runvars.v1.VariableService/$rpc" <<<"$request" && return
    status=$?
    # grpcurl exits with 64 plus the gRPC status, or with 1 if it could not make the call.
    case $status in
      # CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL and UNAVAILABLE:
      1 | 65 | 66 | 68 | 72 | 77 | 78) ;;
      *) break ;;
    esac
  done
  return "$status"
}
