# Completes composer in fish.
function __composer_candidates
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] complete $words[2..] "$typed" 2>/dev/null | string match -e -- "$typed"
    or __fish_complete_path "$typed"
end
# fish has completions for PHP's program of the same name, which it loads when they are first needed.
complete -C 'composer -' >/dev/null 2>&1
complete -c composer -e
complete -c composer -f -a '(__composer_candidates)'
