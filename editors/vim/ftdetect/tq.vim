autocmd BufRead,BufNewFile *.tq set filetype=tq
