#!/bin/sh
# Runs tally.sh on known input.
set -eu

check() {
  got=$(sh tally.sh "$1" "$2")
  [ "$got" = "$3" ] || { echo "FAIL $1 $2: expected $3, got $got"; exit 1; }
  echo "ok   $1 $2"
}

check total expenses.csv 2400
check average expenses.csv 800
echo "all checks passed"
