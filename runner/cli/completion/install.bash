# The command is python, so whatever completed that before still serves its other uses.
if [[ -z ${_runner_earlier+set} ]]; then
    declare -F _completion_loader >/dev/null && ! complete -p python &>/dev/null && _completion_loader python
    _runner_earlier=$(complete -p python 2>/dev/null | sed -n 's/.*-F \([^ ]*\) .*/\1/p')
fi

_runner_complete() {
    local line=${COMP_LINE:0:COMP_POINT} ours='[[:space:]]-m[[:space:]]*runner[[:space:]]'
    if [[ ! $line =~ $ours ]]; then
        [[ -z $_runner_earlier ]] || "$_runner_earlier" "$@"
        return
    fi
    mapfile -t COMPREPLY < <(COMP_LINE=$line "${COMP_WORDS[0]}" -m runner -sc query=bash 2>/dev/null)
    # bash replaces only what follows the word's last =.
    [[ $COMP_WORDBREAKS == *=* && ${line##*[[:space:]]} == *=* ]] && COMPREPLY=("${COMPREPLY[@]#*=}")
    [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _runner_complete python python3
