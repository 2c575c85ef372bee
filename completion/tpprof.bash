# shellcheck shell=bash
# bash completion for tpprof, which itself knows the candidates.

_tpprof() {
	local line=${COMP_LINE:0:COMP_POINT} piece=${2//\\/} words=() word

	# Bash splits words at : and =, which event names and options contain: join them again.
	for word in "${COMP_WORDS[@]:0:COMP_CWORD}" ''; do
		if [[ $line == [[:space:]]* || ${#words[@]} == 0 ]]; then
			words+=('')
		fi
		line=${line#"${line%%[![:space:]]*}"}
		words[-1]+=${word:-$line}
		line=${line#"$word"}
	done
	words=("${words[@]//[\'\"\\]/}")

	local candidates kept=${words[-1]%"$piece"} program=${1/#\~/$HOME}
	mapfile -t candidates < <("$program" complete -- "${words[@]:1}" 2>/dev/null | cut -f 1)
	case ${candidates[0]-} in
	:files) compopt -o default ;;
	:directories) compopt -o dirnames ;;
	:programs)
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -c -- "$piece")
		;;
	*)
		COMPREPLY=("${candidates[@]#"$kept"}")
		[[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
		;;
	esac
}

complete -F _tpprof tpprof
