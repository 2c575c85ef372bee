#compdef tpprof
# zsh completion for tpprof, which itself knows the candidates. Install it as _tpprof.

local line text
local -a lines finished unfinished

lines=(${(f)"$(${~words[1]} complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
[[ $lines[1] == :* ]] && compset -P '--[^=]#='
case $lines[1] in
:files) _files ;;
:directories) _files -/ ;;
:programs) _command_names -e ;;
*)
	for line in $lines; do
		text=${line%%$'\t'*}
		line=${${line//:/\\:}/$'\t'/:}
		if [[ $text == *: ]]; then
			unfinished+=($line)
		else
			finished+=($line)
		fi
	done
	_describe tpprof finished -- unfinished -S ''
	;;
esac
