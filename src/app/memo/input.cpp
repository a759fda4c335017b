#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "app/memo/memo.h"
#include "base/core/text.h"

namespace gputally::memo {
namespace {

constexpr std::uintmax_t kMostBytes = 64 << 20;

Result<nlohmann::json> read_result(const std::string& path) {
  constexpr const char* kHint = "Save one with `gputally loadtest URL --slo ... -o result.json`.";
  std::ifstream file(path);
  if (!file)
    return bad_input(fmt::format("{}: cannot be read: {}", path, std::strerror(errno)), kHint);
  std::error_code not_a_file;
  if (std::filesystem::file_size(path, not_a_file) > kMostBytes) {
    return bad_input(path + ": a load test's result is one file of at most 64 MiB", kHint);
  }
  auto result = nlohmann::json::parse(file, nullptr, false);
  if (!result.is_object() || !result.contains("sustainable_rate")) {
    return bad_input(path + ": this is not the JSON of `gputally loadtest`",
                     std::string(kHint) + " Its --import takes other tools' results.");
  }
  return result;
}

}  // namespace

Result<capacity::Purchase> parse_purchase(std::string_view text) {
  const std::size_t separator = text.find_first_of(":xX ");
  const std::optional<double> cards = parse_number(text.substr(0, separator));
  if (!cards || *cards < 1 || *cards > planning::kMostGpus || *cards != static_cast<int>(*cards)) {
    return bad_input(
        fmt::format("\"{}\" does not start with a number of cards up to a million", text),
        "Write it as in 32:H100.");
  }
  const std::size_t model = text.find_first_not_of(":xX ", separator);
  return capacity::Purchase{
      static_cast<int>(*cards),
      std::string(model == std::string_view::npos ? "" : trimmed(text.substr(model)))};
}

Result<capacity::LoadTest> read_load_test(const std::string& argument) {
  capacity::LoadTest test{.tested = {.source = argument}};
  std::error_code unreadable;
  const std::size_t equals = argument.find('=');
  if (equals != std::string::npos && !std::filesystem::exists(argument, unreadable)) {
    const std::string service = argument.substr(0, equals);
    const std::size_t slash = service.find('/');
    test.name_space = slash == std::string::npos ? "*" : service.substr(0, slash);
    test.workload = service.substr(slash + 1);
    test.tested.source = argument.substr(equals + 1);
  }
  nlohmann::json result = TRY(read_result(test.tested.source));
  const nlohmann::json& rate = result["sustainable_rate"];
  if (!rate.is_number() || !(rate.get<double>() > 0)) {
    return bad_input(test.tested.source +
                         ": no stage of this load test met its objectives, so it gives no capacity",
                     "Test again at lower rates.");
  }
  test.tested.rate = rate;
  test.tested.at_least =
      result.contains("binding_objective") && result["binding_objective"].is_null();
  if (result["model"].is_string()) test.model = result["model"];
  return test;
}

}  // namespace gputally::memo
