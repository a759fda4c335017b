#include "app/terminal/completion.h"

#include <algorithm>

#include "base/core/text.h"
#include "terminal_templates.h"

namespace gputally::cli {
namespace {

std::string offer(std::string_view typed, std::string_view word, std::string meaning) {
  if (!word.starts_with(typed)) return "";
  std::ranges::replace(meaning, '\n', ' ');
  return std::string(word) + '\t' + meaning + '\n';
}

const FlagOutline* flag_with_value(const CommandOutline& command, std::string_view name) {
  for (const FlagOutline& flag : command.flags) {
    if (!flag.value.empty() && std::ranges::count(flag.names, name) > 0) return &flag;
  }
  return nullptr;
}

// The help writes choices in lower case, and placeholders in capitals.
std::string values_of(const FlagOutline& flag, std::string_view typed) {
  if (flag.value == "DIR") return ":folders\n";
  if (flag.value.contains("FILE") || flag.value.contains("PATH")) return ":files\n";
  std::string lines;
  for (const std::string_view word : split(flag.value, "|")) {
    const bool is_choice = !word.empty() && word.front() >= 'a' && word.front() <= 'z';
    if (is_choice) lines += offer(typed, word, "");
  }
  return lines;
}

std::string flags_of(const CommandOutline& command, std::string_view typed) {
  if (const std::size_t equals = typed.find('='); equals != std::string_view::npos) {
    const FlagOutline* flag = flag_with_value(command, typed.substr(0, equals));
    return flag != nullptr ? values_of(*flag, typed.substr(equals + 1)) : "";
  }
  std::string lines;
  for (const FlagOutline& flag : command.flags) {
    for (const std::string& name : flag.names) {
      lines += offer(typed, name, flag.help);
    }
  }
  return lines;
}

std::string arguments_of(const CommandOutline& command, std::string_view typed) {
  std::string lines;
  for (const CommandOutline& inner : command.commands) {
    lines += offer(typed, inner.name, inner.summary);
  }
  if (!command.commands.empty()) return lines;
  for (const FlagOutline& flag : command.flags) {
    if (flag.names.empty()) return flag.value.contains('|') ? values_of(flag, typed) : ":files\n";
  }
  return flags_of(command, typed);
}

}  // namespace

std::string completions(const CommandOutline& program, std::span<const std::string> words) {
  if (words.empty()) return "";
  const CommandOutline* command = &program;
  const FlagOutline* awaiting_value = nullptr;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (awaiting_value != nullptr) {
      awaiting_value = nullptr;
      continue;
    }
    awaiting_value = flag_with_value(*command, word);
    const auto inner = std::ranges::find(command->commands, word, &CommandOutline::name);
    if (inner != command->commands.end()) command = &*inner;
  }
  const std::string& typed = words.back();
  if (awaiting_value != nullptr) return values_of(*awaiting_value, typed);
  return typed.starts_with('-') ? flags_of(*command, typed) : arguments_of(*command, typed);
}

std::string completion_script(std::string_view shell, std::string_view program) {
  std::string script = terminal::templates::completion_bash;
  if (shell == "zsh") script = terminal::templates::completion_zsh;
  if (shell == "fish") script = terminal::templates::completion_fish;
  // CMake fills in the same mark when it installs the scripts.
  constexpr std::string_view kMark = "@program@";
  for (std::size_t at = 0; (at = script.find(kMark, at)) != std::string::npos;) {
    script.replace(at, kMark.size(), program);
  }
  return script;
}

}  // namespace gputally::cli
