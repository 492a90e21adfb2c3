#compdef composer
# Completes composer in zsh, from $fpath or with `source`.
_composer() {
  local -a candidates
  candidates=(${(f)"$(${~words[1]} complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a candidates || _files
}
if [[ $funcstack[1] == _composer ]]; then _composer; else compdef _composer composer; fi
