#!/usr/bin/env bash
# Runs the ag-ui and openai-responses presets against CopilotKit and Mastra.
# It installs about 750 MB from npm. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/../.."
source test/tools.sh
from_conda nodejs=22

for folder in test/langgraph test/frameworks/copilotkit test/frameworks/mastra; do
  [ "$folder/node_modules" -nt "$folder/package-lock.json" ] || npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund --silent
done
go test -tags frameworks -count=1 ./test/frameworks "$@"
