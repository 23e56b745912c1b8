# `hotdrop watch` does not end by itself, so this stops it once its first deployment is live.
hotdrop() {
  if [ "$1" != watch ]; then
    command hotdrop "$@"
    return
  fi
  local screen=$HOME/watch.log
  : >"$screen"
  "$(type -P hotdrop)" "$@" >"$screen" &
  until grep 'live in' "$screen"; do
    if grep ' → ' "$screen" | grep -v 'live in' || ! kill -0 $!; then return 1; fi
    sleep 0.1
  done
  kill $!
}
