# Some of git's reads store things on the way: LFS hashes a file through a copy, and a partial clone fetches the objects
# that it lacks. Inside the sandbox, both go to the private folder.
git() (
  at=$(git_subcommand_at "$@")
  # These would report the changed settings.
  case ${!at-} in config | var | rev-parse | count-objects) exec git "$@" ;; esac
  folder=$(command git "${@:1:at-1}" rev-parse --path-format=absolute --git-common-dir 2>/dev/null) || exec git "$@"
  private=$PI_SUITE_SCRATCH/tmp/git$folder
  for pack in "$folder"/objects/pack/*.promisor; do
    if [[ -f $pack ]] && mkdir -p "$private/objects/info"; then
      echo "$folder/objects" >"$private/objects/info/alternates"
      export GIT_OBJECT_DIRECTORY=$private/objects
    fi
    break
  done
  exec git -c "lfs.storage=$private/lfs" -c maintenance.auto=false "$@"
)
export -f git
