# Where plangate offers nothing, bash offers files.
complete -o default -C 'plangate complete --' plangate
