#!/bin/sh
# Starts the sandbox, pushes the examples, edits one and removes one. Nothing here reaches AWS.
set -eu

top=$(cd "$(dirname "$0")/.." && pwd)
PATH=$top/bin:$PATH
work=$(mktemp -d)
konverge sandbox --listen 127.0.0.1:0 --latency 1s --parameter DeletionGraceSeconds=3 >"$work/env" 2>"$work/log" &
sandbox=$!
trap 'kill $sandbox 2>/dev/null; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

until grep -q AWS_ENDPOINT_URL "$work/env"; do
	kill -0 $sandbox 2>/dev/null || { cat "$work/log" >&2; exit 1; }
	sleep 0.1
done
# The user's own AWS settings must not lead anywhere else.
for name in $(env | sed -n 's/^\(AWS_[A-Z0-9_]*\)=.*/\1/p'); do unset "$name"; done
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
. "$work/env"

mkdir "$work/repo"
cp -R "$top/examples" "$work/repo/"
cd "$work/repo"

say() { printf '\n# %s\n' "$*"; }
run() { printf '$ %s\n' "$*"; "$@"; }

say "Push the examples, and wait until AWS matches them."
run konverge apply examples --wait
run konverge get -l app=worker

say "Raise a queue's visibility timeout. See the change, then make it."
sed 's/visibilityTimeout: 60/visibilityTimeout: 120/' "$top/examples/app/queues.yaml" >examples/app/queues.yaml
run konverge plan examples/app
run konverge apply examples/app --wait

say "Remove the log group's file. It is deleted after the grace period, here three seconds."
run rm examples/app/logs.yaml
run konverge apply examples/app --prune --yes
run konverge wait CloudControlResource/worker-logs --for=delete
run konverge events CloudControlResource/worker-logs
