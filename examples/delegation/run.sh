#!/usr/bin/env bash
# Runs two native agents, each behind a sidecar. The concierge delegates to the orders agent.
set -euo pipefail
cd "$(dirname "$0")"

bin=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -r "$bin"' EXIT
go build -o "$bin" ../../cmd/a2a-sidecar ../agent ./concierge
key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')

"$bin/agent" -listen 127.0.0.1:8001 &
A2A_AUTH_API_KEYS="concierge=$key" "$bin/a2a-sidecar" --agent-url http://127.0.0.1:8001 --store memory \
  --listen 127.0.0.1:8430 --admin-listen 127.0.0.1:8431 --auth-mode api_key --card-name Orders &

"$bin/concierge" -listen 127.0.0.1:8000 &
ORDERS_KEY="$key" "$bin/a2a-sidecar" --store memory --delegates delegates.yaml --card-name Concierge &

cat <<'END'
Open http://127.0.0.1:8420/console, or try:

curl -N http://127.0.0.1:8420/a2a -H 'Content-Type: application/json' -H 'A2A-Version: 1.0' -d '{"jsonrpc":"2.0","id":1,"method":"SendStreamingMessage","params":{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"I want a refund"}]}}}'

Say "slow" to see the orders agent's progress, and cancel to stop both tasks.

END
wait
