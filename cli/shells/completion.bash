# shellcheck shell=bash
# Completes composer in bash.
_composer() {
  local candidate
  COMPREPLY=()
  while IFS= read -r candidate; do
    [[ $candidate != "$2"* ]] || COMPREPLY+=("$candidate")
  done < <("${1/#\~\//$HOME/}" complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _composer composer
