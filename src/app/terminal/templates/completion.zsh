#compdef @program@
# Completion of @program@ for zsh.
_@program@() {
  local -a answer
  answer=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  compset -P 1 '--*='
  case $answer[1] in
    :files) _files ;;
    :folders) _files -/ ;;
    *)
      answer=(${${answer%$'\t'}/$'\t'/:})
      _describe @program@ answer
      ;;
  esac
}
# From $fpath this file is the function's body; when sourced, it has to register.
if [[ $funcstack[1] == _@program@ ]]; then
  _@program@ "$@"
else
  compdef _@program@ @program@
fi
