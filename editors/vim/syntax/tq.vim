" Syntax of tq queries.
if exists('b:current_syntax')
  finish
endif

" Few words are reserved, so operators and items are told by where they stand.
syntax match tqFunction /\<\h\w*\ze(/
syntax match tqItem /\(\(^\|;\)\s*\)\@8<=\(out\|stream\|param\|def\|op\|table\|type\|enum\|import\|decode\|prefer\)\ze\s\+[^ =]/
syntax match tqOperator /\(\(^\|[|=(;]\)\s*\)\@8<=\(select\|set\|demux\|window\|conns\|agg\|mux\|\(\(left\|semi\|anti\) \)\=join\|top\|sort\|head\|distinct\|unnest\|sample\|decap\|defrag\|reassemble\|messages\|message_heads\|stream_data\|flows\|sampled_packets\|tag_fragments\|write\)\>\ze\(\s*[^ =.,+*/<>!)-]\|\s*$\)/
syntax match tqOperator /^\s*\zs\(source_stream\|result_stream\|stream_\(pipe\|qual\|proj\|agg\|demux\|mux\|window\)\|window_filter\)\>/
syntax match tqClause /\s\zs\(by\|on\|as\|one\|asc\|desc\|fill\|step\|moving\|rows\|idle\|max\|from\|until\|last\|next\|within\|all\|extends\|when\|record\|sync\|at\|bit\|le\)\ze\(\s*$\|[,;)]\|\s\+[^ =]\)/
syntax keyword tqOperator where
" Any word may follow a dot.
syntax match tqMember /\.\h\w*/
syntax keyword tqLogic and or not in is contains matches
syntax keyword tqConstant true false null
syntax match tqNumber /\(\<\d\{4}-\d\d-\d\|\<\d\|\<\x\{1,4}:[[:xdigit:]:]\|::\)[[:alnum:]_.:]*\(\/\d\+\)\=/
syntax region tqString start=/"/ skip=/\\./ end=/"/ oneline
syntax region tqString start=/\<r"/ end=/"/ oneline
syntax region tqName start=/`/ end=/`/ oneline
syntax match tqComment /#.*/ contains=@Spell

highlight default link tqItem PreProc
highlight default link tqOperator Statement
highlight default link tqClause Keyword
highlight default link tqLogic Operator
highlight default link tqConstant Constant
highlight default link tqFunction Function
highlight default link tqNumber Number
highlight default link tqString String
highlight default link tqName Identifier
highlight default link tqComment Comment

let b:current_syntax = 'tq'
