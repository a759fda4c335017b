#include "app/terminal/flags.h"

#include <CLI/CLI.hpp>
#include <iostream>

namespace gputally::cli {
namespace {

// An unset variable in a script must not pass for a flag that was left out.
std::string refuse_empty(const std::string& value) {
  return value.empty() ? "is empty" : "";
}

CLI::Option* described(CLI::Option* option, const std::string& meta) {
  return option->option_text(meta)->check(refuse_empty);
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
