# shellcheck shell=bash
# What the action's scripts share. They keep to bash 3.2, which macOS has.

fail() {
    echo "::error title=backstay::$1"
    exit 2
}

output() {
    printf '%s=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"
}

# Prints the lines of an input that are not blank.
lines() {
    printf '%s\n' "$1" | tr -d '\r' | sed -e 's/^[[:space:]]*//' -e '/^$/d'
}

# On Windows, jq ends its lines with CRLF.
query() {
    jq "$@" | tr -d '\r'
}
