(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
# The command is python, so whatever completed that before still serves its other uses.
: ${_runner_earlier:=${_comps[python]:-_python}}

_runner_complete() {
    local line="${words[1,CURRENT-1]} $PREFIX" found
    if [[ $line != *" -m runner "* && $line != *" -mrunner "* ]]; then
        $_runner_earlier "$@"
        return
    fi
    found=(${(f)"$(COMP_LINE=$line $words[1] -m runner -sc query=zsh 2>/dev/null)"})
    if (( ! $#found )); then
        compset -P '*='
        _files
        return
    fi
    compadd -Q -S '' -- ${(M)found:#*=}
    compadd -Q -- ${found:#*=}
}

compdef _runner_complete python python3
