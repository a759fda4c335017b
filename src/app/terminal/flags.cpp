#include "app/terminal/flags.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "app/terminal/completion.h"
#include "app/terminal/messages.h"

namespace gputally::cli {
namespace {

// An unset variable in a script must not pass for a flag that was left out.
std::string refuse_empty(const std::string& value) {
  return value.empty() ? "is empty" : "";
}

CLI::Option* described(CLI::Option* option, const std::string& meta) {
  return option->option_text(meta)->check(refuse_empty);
}

CommandOutline outline_of(const CLI::App& app) {
  CommandOutline outline{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    FlagOutline flag{.value = option->get_option_text(), .help = option->get_description()};
    for (const std::string& name : option->get_lnames()) {
      flag.names.push_back("--" + name);
    }
    for (const std::string& name : option->get_snames()) {
      flag.names.push_back("-" + name);
    }
    outline.flags.push_back(std::move(flag));
  }
  for (const CLI::App* inner : app.get_subcommands({})) {
    outline.commands.push_back(outline_of(*inner));
  }
  return outline;
}

void add_completion(Command program, const std::string& name) {
  const auto shell = std::make_shared<std::string>();
  Command command = program.subcommand("completion", "Print a shell's completion script");
  command.choice("SHELL", {"bash", "zsh", "fish"}, *shell, "The shell");
  command.footer("Example: source <(" + name + " completion bash)");
  command.run([shell, name]() -> Result<Exit> {
    if (shell->empty()) return bad_input("no shell was named", "Give bash, zsh or fish.");
    TRY(write_result(completion_script(*shell, name), ""));
    return Exit::done;
  });
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(0, 1);
  return {*app_->add_subcommand(name, summary)->group("Commands"), *chosen_};
}

void Command::section(const std::string& heading) {
  app_->option_defaults()->group(heading);
}

void Command::footer(const std::string& text) {
  app_->footer(text);
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Command::option(const std::string& name, const std::string& meta, std::string& value,
                     const std::string& help) {
  described(app_->add_option(name, value, help), meta);
}

void Command::required(const std::string& name, const std::string& meta, std::string& value,
                       const std::string& help) {
  described(app_->add_option(name, value, help), meta.empty() ? " " : meta)->required();
}

void Command::choice(const std::string& name, const std::vector<std::string>& choices,
                     std::string& value, const std::string& help) {
  app_->add_option(name, value, help)
      ->option_text(CLI::detail::join(choices, "|"))
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void Command::repeated(const std::string& name, const std::string& meta,
                       std::vector<std::string>& values, const std::string& help) {
  // One value each time, or the flag would swallow the files after it.
  described(app_->add_option(name, values, help), meta)->allow_extra_args(false);
}

void Command::list(const std::string& name, const std::string& meta,
                   std::vector<std::string>& values, const std::string& help) {
  described(app_->add_option(name, values, help), meta)->allow_extra_args(false)->delimiter(',');
}

void Command::rest(const std::string& name, std::vector<std::string>& values,
                   const std::string& help) {
  described(app_->add_option(name, values, help), "...");
}

void Command::run(Action action) {
  // CLI11 calls back the innermost command first, and that is the one to run.
  app_->callback([chosen = chosen_, action = std::move(action)] {
    if (!*chosen) *chosen = action;
  });
}

Program::Program(const std::string& name, const std::string& summary)
    : app_(std::make_unique<CLI::App>(summary, name)) {
  app_->set_version_flag("--version", name + " " GPUTALLY_VERSION);
  app_->get_formatter()->column_width(30);
}

Program::~Program() = default;

Result<Exit> Program::run(int argc, const char* const* argv) {
  add_completion(root(), app_->get_name());
  if (argc > 1 && argv[1] == kCompleteWord) {
    const std::vector<std::string> words(argv + 2, argv + argc);
    TRY(write_result(completions(outline_of(*app_), words), ""));
    return Exit::done;
  }
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& asked_for_help) {
    app_->exit(asked_for_help);
    return Exit::done;
  } catch (const CLI::ParseError& error) {
    std::string command = app_->get_name();
    for (const CLI::App* app = app_.get(); !app->get_subcommands().empty();) {
      app = app->get_subcommands().front();
      command += " " + app->get_name();
    }
    return bad_input(error.what(), "See `" + command + " --help`.");
  }
  if (chosen_) return chosen_();
  // CLI11 shows the help of the innermost command named.
  std::cerr << app_->help();
  return Exit::bad_input;
}

}  // namespace gputally::cli
