#include "app/cli/loadtest_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "app/cli/source_flags.h"
#include "base/core/calendar.h"
#include "base/core/text.h"
#include "base/render/numbers.h"

namespace gputally::cli {
namespace {

using loadtest::kMostRate;

constexpr double kLeastRate = 0.001;
constexpr loadtest::Size kUsualSize{256, 64};
// The user's own prompts end when the model does, and a cut reply would fail its checks.
constexpr std::int64_t kUsualTokensForPrompts = 256;

template <class T>
Result<T> of_flag(std::string_view flag, Result<T> result) {
  if (!result) return std::unexpected(result.error().at(flag));
  return result;
}

Result<std::optional<double>> seconds_flag(std::string_view flag, const std::string& text) {
  if (text.empty()) return std::nullopt;
  const Duration time = TRY(of_flag(flag, parse_duration(parse_number(text) ? text + "s" : text)));
  if (time > kDay) return bad_input(fmt::format("{}: is more than a day", flag), "Try 30s or 10m.");
  return std::chrono::duration<double>(time).count();
}

Result<std::vector<double>> numbers_flag(std::string_view flag,
                                         const std::vector<std::string>& texts) {
  constexpr std::size_t kMostStages = 100;
  if (texts.size() > kMostStages) {
    return bad_input(fmt::format("{}: has over 100 stages", flag), "Split the test.");
  }
  std::vector<double> numbers;
  for (const std::string& text : texts) {
    if (const auto number = TRY(number_flag(flag, text, kLeastRate, kMostRate))) {
      numbers.push_back(*number);
    }
  }
  return numbers;
}

Result<std::int64_t> tokens_flag(std::string_view flag, const std::string& text,
                                 std::int64_t usual) {
  return text.empty() ? usual : of_flag(flag, loadtest::token_count(parse_number(text)));
}

Result<void> check_together(const TrafficFlags& flags) {
  const auto refuse = [](std::string_view flags_given, std::string hint) {
    return bad_input(fmt::format("{} do not go together", flags_given), std::move(hint));
  };
  if (!flags.speeds.empty() && flags.trace.empty()) {
    return bad_input("--speed is for a trace", "Add --trace FILE, or use --rate.");
  }
  if (!flags.speeds.empty() && !flags.rates.empty())
    return refuse("--rate and --speed", "Keep one.");
  const bool fixed = !flags.speeds.empty() || !flags.rates.empty();
  if (fixed && !(flags.start_rate + flags.max_rate).empty()) {
    return refuse("set stages and the search's --start-rate or --max-rate", "Keep one kind.");
  }
  if (!flags.trace.empty() && !(flags.input_tokens + flags.output_tokens).empty()) {
    return refuse("--trace and --input-tokens or --output-tokens", "The trace gives the sizes.");
  }
  if (!flags.prompts.empty() && !flags.input_tokens.empty()) {
    return refuse("--prompts and --input-tokens", "The prompts have their own lengths.");
  }
  return {};
}

Result<loadtest::Settings> settings_of(const TrafficFlags& flags) {
  loadtest::Settings settings;
  settings.rates = TRY(numbers_flag("--rate", flags.rates));
  settings.speeds = TRY(numbers_flag("--speed", flags.speeds));
  settings.start_rate = TRY(number_flag("--start-rate", flags.start_rate, kLeastRate, kMostRate));
  settings.max_rate =
      TRY(number_flag("--max-rate", flags.max_rate, kLeastRate, kMostRate)).value_or(kMostRate);
  settings.stage_duration = TRY(seconds_flag("--stage-duration", flags.stage_duration));
  const bool no_warm_up = flags.warm_up == "0" || flags.warm_up == "0s";
  settings.lead_in = no_warm_up ? 0 : TRY(seconds_flag("--warm-up", flags.warm_up));
  settings.patience = TRY(seconds_flag("--timeout", flags.timeout));
  settings.time_limit =
      TRY(seconds_flag("--time-limit", flags.time_limit)).value_or(settings.time_limit);
  settings.seed =
      static_cast<std::uint64_t>(TRY(number_flag("--seed", flags.seed, 0, 1e15)).value_or(1));
  if (settings.stage_duration >= settings.time_limit) {
    return bad_input("--stage-duration leaves no room in the time limit",
                     "Raise --time-limit, which is 10m unless given.");
  }
  return settings;
}

Result<loadtest::Mix> mix_of(const TrafficFlags& flags) {
  loadtest::Mix mix{.fields = flags.extra_body};
  TRY(of_flag("--extra-body", loadtest::check_fields(mix.fields)));
  mix.expectation.json = flags.expect_json;
  for (const std::string& key : flags.expect_keys) {
    mix.expectation.keys.emplace_back(trimmed(key));
  }
  mix.expectation.pattern =
      TRY(of_flag("--expect-pattern", loadtest::compile_pattern(flags.expect_pattern)));
  if (!flags.expect_answer.empty()) mix.expectation.answer = flags.expect_answer;

  const std::int64_t input =
      TRY(tokens_flag("--input-tokens", flags.input_tokens, kUsualSize.input_tokens));
  const std::int64_t usual =
      flags.prompts.empty() ? kUsualSize.output_tokens : kUsualTokensForPrompts;
  mix.sizes = {{input, TRY(tokens_flag("--output-tokens", flags.output_tokens, usual))}};
  if (!flags.prompts.empty()) mix.prompts = TRY(loadtest::read_prompts(flags.prompts));
  return mix;
}

Result<loadtest::Target> target_of(const TrafficFlags& flags, const std::string& url) {
  loadtest::Target target{
      TRY(openai::parse_address(url)), {flags.headers, flags.ca_file}, flags.model};
  // Not OPENAI_API_KEY, which is meant for one server and must not leak to any other.
  const std::string key = TRY(read_secret(flags.api_key_file, "GPUTALLY_API_KEY"));
  if (printable(key) != key) {
    return bad_input("the API key has a line break or another control character",
                     "The file or variable must hold one line and nothing else.");
  }
  const auto authorises = [](const std::string& header) {
    return lower_case(header).starts_with("authorization:");
  };
  if (!key.empty() && std::ranges::none_of(flags.headers, authorises)) {
    target.options.headers.push_back("Authorization: Bearer " + key);
  }
  return target;
}

std::string workload_of(const TrafficFlags& flags, const loadtest::Mix& mix) {
  const std::string arrivals =
      flags.trace.empty() ? "Poisson arrivals" : "Arrivals as in " + flags.trace;
  if (mix.prompts.empty()) return arrivals + ", with made-up prompts";
  return fmt::format("{}, with {} from {}", arrivals,
                     render::counted(std::ssize(mix.prompts), "prompt"), flags.prompts);
}

}  // namespace

Result<std::optional<double>> number_flag(std::string_view flag, const std::string& text,
                                          double least, double most) {
  if (text.empty()) return std::nullopt;
  const std::optional<double> number = parse_number(trimmed(text));
  if (number >= least && number <= most) return number;
  return bad_input(fmt::format("{}: \"{}\" is not a number in range", flag, text),
                   fmt::format("Give one from {} to {}.", least, render::number(most, 0)));
}

void TrafficFlags::declare(Command& command) {
  command.section("Requests");
  command.option("--model", "NAME", model, "Default: the first that the server lists");
  command.option("--input-tokens", "N", input_tokens, "Of a made-up prompt. Default: 256");
  command.option("--output-tokens", "N", output_tokens, "Default: 64, or 256 with --prompts");
  command.option("--prompts", "FILE", prompts,
                 "Your own: JSON Lines, a table, or one a line in .txt");
  command.option("--trace", "FILE", trace, "A table of timestamp, input_tokens and output_tokens");
  command.option("--extra-body", "JSON", extra_body, "Members to add to every request");

  command.section("What makes a reply good");
  command.flag("--expect-json", expect_json, "It is valid JSON");
  command.list("--expect-keys", "KEY,...", expect_keys, "It is a JSON object with these keys");
  command.option("--expect-pattern", "REGEX", expect_pattern, "This is found in it");
  command.option("--expect-answer", "TEXT", expect_answer, "It is this text, in any letter case");

  command.section("Stages (default: a search for the highest rate)");
  command.list("--rate", "N,...", rates, "Run just these rates, in requests a second");
  command.list("--speed", "N,...", speeds,
               "Replay the trace at just these speeds; 1 is as recorded");
  command.option("--start-rate", "N", start_rate, "Where the search starts");
  command.option("--max-rate", "N", max_rate, "The most that the search may offer");
  command.option("--stage-duration", "TIME", stage_duration,
                 "Default: 10s to 2m, to suit the server");
  command.option("--warm-up", "TIME", warm_up,
                 "Unmeasured load before each stage. Default: two replies");
  command.option("--timeout", "TIME", timeout, "How long a stage waits for its last replies");
  command.option("--time-limit", "TIME", time_limit, "For the whole test. Default: 10m");
  command.option("--max-in-flight", "N", max_in_flight, "Default: 10000");
  command.option("--seed", "N", seed, "Of the arrivals. Default: 1");

  command.section("Connection");
  command.option("--api-key-file", "FILE", api_key_file, "Default: the variable GPUTALLY_API_KEY");
  command.repeated("--header", "'NAME: VALUE'", headers, "For every request");
  command.option("--ca-file", "FILE", ca_file, "The authority of the server's certificate");
}

Result<loadtest::Test> TrafficFlags::test_of(const std::string& url,
                                             const loadtest::Objectives& objectives) const {
  TRY(check_together(*this));
  loadtest::Test test{.target = TRY(target_of(*this, url))};
  test.settings = TRY(settings_of(*this));
  test.settings.objectives = objectives;
  if (const auto most = TRY(number_flag("--max-in-flight", max_in_flight, 1, 1e6))) {
    test.most_in_flight = static_cast<std::size_t>(*most);
  }
  test.mix = TRY(mix_of(*this));
  if (find_objective(objectives, loadtest::Metric::quality) != nullptr && !test.mix.has_checks()) {
    return bad_input("--slo quality: nothing says what a good reply is",
                     "Add --expect-json, --expect-keys, --expect-pattern or --expect-answer, or "
                     "give the prompts expected answers.");
  }
  if (!trace.empty()) {
    loadtest::Trace recorded = TRY(loadtest::read_trace(trace));
    test.settings.trace = std::move(recorded.times);
    test.mix.sizes = std::move(recorded.sizes);
  }
  test.workload = workload_of(*this, test.mix);
  return test;
}

}  // namespace gputally::cli
