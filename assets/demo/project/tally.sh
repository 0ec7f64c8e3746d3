#!/bin/sh
# Answers one question about a file of `item,cents` lines.
set -eu

# Each function cuts out the second column for itself.
total() {
  sum=0
  for cents in $(cut -d, -f2 "$1"); do
    sum=$((sum + cents))
  done
  echo "$sum"
}

average() {
  count=$(wc -l < "$1")
  echo $(($(total "$1") / count))
}

largest() {
  cut -d, -f2 "$1" | sort | tail -n 1
}

smallest() {
  cut -d, -f2 "$1" | sort | head -n 1
}

case "${1:-}" in
  total | average | largest | smallest) "$1" "$2" ;;
  *) echo "usage: sh tally.sh total|average|largest|smallest FILE" >&2; exit 2 ;;
esac
