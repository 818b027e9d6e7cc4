_plangate() {
  local -a offers
  offers=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" plangate complete)"})
  if (($#offers)); then compadd -a offers; else _files; fi
}
compdef _plangate plangate
