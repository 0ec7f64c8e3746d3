# Prints the position of the subcommand among git's arguments: 3 for `-C lib log`.
git_subcommand_at() {
  local at=1
  while [[ ${!at-} == -* ]]; do
    case ${!at} in -C | -c | --git-dir | --work-tree) at=$((at + 1)) ;; esac
    at=$((at + 1))
  done
  echo "$at"
}
export -f git_subcommand_at
