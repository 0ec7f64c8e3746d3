# Without refreshing its index, `git diff` lists files that were only touched. So it gets a copy to refresh.
git() (
  at=$(git_subcommand_at "$@")
  if [[ ${!at-} == diff ]] &&
    index=$(command git "${@:1:at-1}" rev-parse --path-format=absolute --git-path index 2>/dev/null) &&
    [[ -f $index ]] && copy=$(mktemp "$PI_SUITE_SCRATCH/index.XXXXXX"); then
    trap 'rm -f "$copy"' EXIT
    cp -p "$index" "$copy" &&
      GIT_INDEX_FILE=$copy command git -c diff.autoRefreshIndex=true -c core.splitIndex=false "$@"
  else
    command git "$@"
  fi
)
export -f git
