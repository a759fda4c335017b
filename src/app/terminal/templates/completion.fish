# Completion of @program@ for fish.
function __complete_@program@
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l flag (string match --regex -- '^--[^=]*=' "$typed")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$typed")
    set -l program (string replace --regex -- '^~/' "$HOME/" $words[1])
    set -l answer ($program __complete $words[2..] "$typed" 2>/dev/null)
    switch "$answer"
        case :files
            set answer (__fish_complete_path "$value")
        case :folders
            set answer (__fish_complete_directories "$value")
    end
    string join \n -- "$flag"$answer
end
complete --command @program@ --no-files --arguments '(__complete_@program@)'
