#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/core/error.h"

namespace CLI {
class App;
}

// The command line. CLI11 takes half a minute to compile, so only flags.cpp includes it.
namespace gputally::cli {

enum class Exit : std::uint8_t { done = 0, failed = 1, bad_input = 2, condition_met = 3 };

using Action = std::function<Result<Exit>()>;

// Declares one command's flags. The variables must outlive the Program.
class Command {
 public:
  Command(CLI::App& app, Action& chosen) : app_(&app), chosen_(&chosen) {}

  Command subcommand(const std::string& name, const std::string& summary);
  // Flags declared after this appear under `heading` in the help.
  void section(const std::string& heading);
  void footer(const std::string& text);

  void flag(const std::string& name, bool& value, const std::string& help);
  void option(const std::string& name, const std::string& meta, std::string& value,
              const std::string& help);
  void required(const std::string& name, const std::string& meta, std::string& value,
                const std::string& help);
  // In any letter case; `value` gets the spelling in `choices`.
  void choice(const std::string& name, const std::vector<std::string>& choices, std::string& value,
              const std::string& help);
  void repeated(const std::string& name, const std::string& meta, std::vector<std::string>& values,
                const std::string& help);
  // Repeated, or separated by commas.
  void list(const std::string& name, const std::string& meta, std::vector<std::string>& values,
            const std::string& help);
  // All the arguments that are left.
  void rest(const std::string& name, std::vector<std::string>& values, const std::string& help);

  void run(Action action);

 private:
  CLI::App* app_;
  Action* chosen_;
};

class Program {
 public:
  Program(const std::string& name, const std::string& summary);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  Command root() { return {*app_, chosen_}; }
  // Parses the arguments and runs the command that they choose.
  Result<Exit> run(int argc, const char* const* argv);

 private:
  std::unique_ptr<CLI::App> app_;
  Action chosen_;
};

}  // namespace gputally::cli
