function __plangate_offers
    COMP_LINE=(commandline --current-process --cut-at-cursor) plangate complete | string match --entire --regex .
    or __fish_complete_path (commandline --current-token)
end
complete --command plangate --no-files --arguments '(__plangate_offers)'
