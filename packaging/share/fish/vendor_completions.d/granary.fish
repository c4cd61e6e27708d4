complete --command granary --arguments \
    '(granary --complete (commandline --current-process --cut-at-cursor --tokenize)[2..] (commandline --current-token --cut-at-cursor))'
