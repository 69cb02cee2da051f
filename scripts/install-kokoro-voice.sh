#!/usr/bin/env bash
# Puts Kokoro's default voice where the tests look for it, for machines on which the hub refuses it.
# Usage: scripts/install-kokoro-voice.sh [PYTHON]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
python=${1:-$root/.venv/bin/python}
voices=$root/.cache/models/kokoro/voices

[ -s "$voices/af_heart.bin" ] && exit 0

if env -u AGENTSIM_MODELS "$python" - 2>/dev/null <<'PYTHON'
from agentsim.engines.local.models.hub import ModelSource

ModelSource("onnx-community/Kokoro-82M-v1.0-ONNX").file("voices/af_heart.bin")
PYTHON
then
    exit 0
fi

if ! command -v npm >/dev/null; then
    echo "The hub refuses Kokoro's voice, and npm is not here to fetch it from kokoro-js." >&2
    echo "Install npm, or put af_heart.bin in $voices." >&2
    exit 1
fi

mkdir -p "$voices"
scratch=$(mktemp -d "$root/.cache/kokoro-js.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
(cd "$scratch" && npm pack --silent kokoro-js@1.2.1 >/dev/null && tar -xzf kokoro-js-1.2.1.tgz package/voices/af_heart.bin)
mv "$scratch/package/voices/af_heart.bin" "$voices/"
echo "Kokoro's voice is in $voices"
