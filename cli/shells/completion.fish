# Completes composer in fish.
function __composer_candidates
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] complete $words[2..] "$typed" 2>/dev/null
end
complete -c composer -a '(__composer_candidates)'
