#compdef composer
# Completes composer in zsh, from $fpath or with `source`.
_composer() {
  local -a typed candidates
  typed=("${(@Q)words[2,CURRENT]}")
  # --key=value is completed as two words are.
  if compset -P 1 '--*='; then typed[-1]=("${typed[-1]%%=*}" "${typed[-1]#*=}"); fi
  candidates=(${(f)"$(${~words[1]} complete "${typed[@]}" 2>/dev/null)"})
  compadd -a candidates || _files
}
if [[ $funcstack[1] == _composer ]]; then
  _composer
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _composer composer
fi
