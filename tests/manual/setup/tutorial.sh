source "$REPO/tests/manual/setup/watching.sh"
