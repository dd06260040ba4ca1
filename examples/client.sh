#!/bin/bash
# Saves a signature as signature.png or, given a signer, verifies one. Needs socat and jq.
# Usage: ./client.sh [SIGNER]. Exit codes: 0 done or accept, 1 reject, 2 error, 3 retry.
set -euo pipefail
trap 'exit 2' ERR
umask 077 # A signature is biometric data.

if (($#)); then
    call=$(jq -nc --arg signer "$1" '{method: "org.sigcapture.Verify", parameters: {$signer}}')
else
    call='{"method": "org.sigcapture.Capture", "parameters": {"format": "png"}}'
fi

# A call and its reply are each JSON that ends in a NUL. Hanging up cancels the call, so socat's
# input stays open until the reply is in.
coproc socat - "UNIX-CONNECT:${SIGCAPTURE_SOCKET:-/run/sigcapture/org.sigcapture}"
printf '%s\0' "$call" >&"${COPROC[1]:-}"
IFS= read -r -d '' reply <&"${COPROC[0]:-}"

field() { jq -r "$1 // empty" <<<"$reply"; }

if [[ $(field .error) ]]; then
    echo "$(field .error): $(field .parameters.reason)" >&2
    exit 2
fi
if verdict=$(field .parameters.verdict) && [[ $verdict ]]; then
    echo "$verdict: $(field .parameters.reason)"
    declare -A exit_codes=([accept]=0 [reject]=1 [retry]=3)
    exit "${exit_codes[$verdict]}"
fi
field .parameters.file | base64 -d >signature.png
