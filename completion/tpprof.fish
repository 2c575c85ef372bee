# fish completion for tpprof, which itself knows the candidates.

function __tpprof_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct | string unescape)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -e words[1]
    set -l lines ($program complete -- $words "$current" 2>/dev/null)
    set -l option (string match -r -- '^--[^=]*=' "$current")
    set -l value (string replace -r -- '^--[^=]*=' '' "$current")

    switch "$lines[1]"
        case :files
            set lines "$option"(__fish_complete_path "$value")
        case :directories
            set lines "$option"(__fish_complete_directories "$value")
        case :programs
            set lines (complete -C (string escape -n -- "$value"))
    end
    string join \n -- $lines
end

complete -c tpprof -f -a '(__tpprof_complete)'
