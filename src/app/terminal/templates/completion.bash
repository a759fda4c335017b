# Completion of @program@ for bash.
_@program@() {
  local word words=() answer typed=$2
  # Bash makes a word of the = in --flag=value.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == = ]] || words+=("$word")
  done
  answer=$("${1/#\~\//$HOME/}" __complete "${words[@]}" "$typed" 2>/dev/null)
  COMPREPLY=()
  case $answer in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    ?*) while read -r word _; do COMPREPLY+=("$word"); done <<<"$answer" ;;
  esac
}
complete -F _@program@ @program@
