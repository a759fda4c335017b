#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Shell completion. The shells' scripts hold no names: at each Tab they ask the program, so they
// cannot fall behind it.
namespace gputally::cli {

// The first argument of such a question. The words typed so far follow it.
inline constexpr std::string_view kCompleteWord = "__complete";

struct FlagOutline {
  std::vector<std::string> names;  // With their dashes. None for a positional argument.
  std::string value;               // As in the help: FILE, DIR or json|csv. Empty for a switch.
  std::string help;
};

struct CommandOutline {
  std::string name;
  std::string summary;
  std::vector<FlagOutline> flags;
  std::vector<CommandOutline> commands;
};

// What the last of `words` may become: lines of a word, a tab and its meaning. Or one line,
// ":files" or ":folders", where the shell should list those itself.
std::string completions(const CommandOutline& program, std::span<const std::string> words);

// `shell` is bash, zsh or fish.
std::string completion_script(std::string_view shell, std::string_view program);

}  // namespace gputally::cli
