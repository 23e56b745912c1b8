#!/usr/bin/env bash
# Makes cdk/out-* and sam/out-* again with the real tools.
#
# Needs Node, npm and python3.11, the runtime that `sam build` looks for. The tools are installed in
# $TOOLS, or else in a folder that is removed afterwards. Nothing here calls AWS.
set -euo pipefail
umask 022

apps=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tools=${TOOLS:-$scratch/tools}

install_tools() {
  mkdir -p "$tools/node"
  cp "$apps/cdk/package.json" "$tools/node/"
  npm install --prefix "$tools/node" --no-audit --no-fund --no-package-lock
  [ -d "$tools/venv" ] || python3.11 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet aws-sam-cli==1.170.0
}

# Runs a tool with no credentials, no telemetry and no version check.
offline() {
  mkdir -p "$scratch/home/.aws-sam"
  echo "{\"lastVersionCheck\": $(date +%s).0}" >"$scratch/home/.aws-sam/metadata.json"
  env -i PATH="$PATH" HOME="$scratch/home" LANG=C.UTF-8 \
    AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:9 AWS_DEFAULT_REGION=us-east-1 \
    CDK_DISABLE_CLI_TELEMETRY=true CDK_DISABLE_VERSION_CHECK=true CDK_DISABLE_STACK_TRACE=1 \
    SAM_CLI_TELEMETRY=0 "$@"
}

# Enters a copy of an app whose code answers with the given label.
enter_copy() {
  local copy=$scratch/$1-$2
  cp -R "$apps/$1" "$copy"
  cd "$copy"
  rm -rf out-*
  find src -name __pycache__ -prune -exec rm -r {} +
  find src -name '*.py' -exec perl -pi -e "s/^BUILD = .*/BUILD = \"$2\"/" {} +
}

# Stack traces hold this machine's paths, and the report on feature flags is most of the manifest.
trim_assembly() {
  python3.11 - "$1" <<'PYTHON'
import json, pathlib, sys

out = pathlib.Path(sys.argv[1])
manifest = json.loads((out / "manifest.json").read_text())
del manifest["artifacts"]["aws-cdk-lib/feature-flag-report"]
(out / "manifest.json").write_text(json.dumps(manifest, indent=2))
for path in out.glob("*.metadata.json"):
    metadata = json.loads(path.read_text())
    for entries in metadata.values():
        entries[:] = [entry for entry in entries if entry["type"] != "aws:cdk:creationStack"]
        for entry in entries:
            entry.pop("trace", None)
    path.write_text(json.dumps(metadata, indent=2))
PYTHON
}

keep_output() {
  rm -rf "$2"
  cp -R "$1" "$2"
}

install_tools
for label in a b; do
  enter_copy cdk "$label"
  ln -s "$tools/node/node_modules" node_modules
  offline node_modules/.bin/cdk synth --quiet --no-notices --no-lookups --output out
  trim_assembly out
  keep_output out "$apps/cdk/out-$label"
  offline node_modules/.bin/cdk synth --quiet --no-notices --no-lookups \
    --app "node flow.js" --output out-flow
  trim_assembly out-flow
  keep_output out-flow "$apps/cdk/out-flow-$label"

  enter_copy sam "$label"
  offline "$tools/venv/bin/sam" build
  keep_output .aws-sam/build "$apps/sam/out-$label"
done
