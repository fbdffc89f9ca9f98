#!/usr/bin/env bash
# Finds, downloads or builds the binary.
set -euo pipefail
# shellcheck source=.github/action/common.sh
. "$(dirname "$0")/common.sh"

command -v jq >/dev/null || fail "the action needs jq on PATH"
version=${INPUT_VERSION:-}
release='^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$'
if [ -z "$version" ] && [[ ${ACTION_REF:-} =~ $release ]]; then version=$ACTION_REF; fi
suffix=$([ "$RUNNER_OS" != Windows ] || echo .exe)

download() {
    case "$RUNNER_OS $RUNNER_ARCH" in
        "Linux X64") target=x86_64-unknown-linux-gnu ;;
        "Linux ARM64") target=aarch64-unknown-linux-gnu ;;
        "macOS X64") target=x86_64-apple-darwin ;;
        "macOS ARM64") target=aarch64-apple-darwin ;;
        "Windows X64") target=x86_64-pc-windows-msvc ;;
        *) fail "there is no release for $RUNNER_OS $RUNNER_ARCH; give the input binary" ;;
    esac
    name=backstay-$version-$target
    binary=$RUNNER_TEMP/$name/backstay$suffix
    [ ! -x "$binary" ] || return 0
    cd "$RUNNER_TEMP"
    for file in "$name.tar.gz" "$name.tar.gz.sha256"; do
        url=$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-$GITHUB_REPOSITORY}/releases/download/$version/$file
        curl --fail --silent --show-error --location --retry 3 --output "$file" "$url" ||
            fail "$url cannot be downloaded; check the input version"
    done
    if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
    "${sum[@]}" -c "$name.tar.gz.sha256" || fail "$name.tar.gz does not match its checksum"
    tar -xzf "$name.tar.gz"
}

if [ -n "${INPUT_BINARY:-}" ]; then
    binary=$(command -v -- "$INPUT_BINARY") || fail "the input binary names no program"
    binary=$(cd "$(dirname "$binary")" && pwd)/$(basename "$binary")
elif [ -n "$version" ]; then
    [[ $version =~ $release ]] || fail "the input version must look like v0.1.0"
    download
else
    command -v cargo >/dev/null || fail "building backstay needs cargo; give the input version or binary"
    binary=$RUNNER_TEMP/backstay-built/bin/backstay$suffix
    [ -x "$binary" ] || cargo install --locked --path "$GITHUB_ACTION_PATH/cli" --root "$RUNNER_TEMP/backstay-built"
fi

"$binary" --version
output binary "$binary"
# Under Git Bash, mktemp would give a path that other actions cannot read.
scratch=$RUNNER_TEMP/$(basename "$(mktemp -d "$RUNNER_TEMP/backstay-run-XXXXXX")")
output scratch "$scratch"
