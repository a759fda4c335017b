#include <filesystem>
#include <nlohmann/json.hpp>

#include "app/memo/memo.h"
#include "app/plan/pools.h"
#include "base/config/document.h"

namespace gputally::memo {
namespace {

Result<nlohmann::json> read_result(const std::string& path) {
  constexpr const char* kHint = "Save one with `gputally loadtest URL --slo ... -o result.json`.";
  const Result<std::string> text = config::read_file(path);
  if (!text) return bad_input(text.error().message, kHint);
  if (text->size() > config::kMostBytes) {
    return bad_input(path + ": is over 1 MiB, which no result of `gputally loadtest` is",
                     "Its --import turns other tools' results into one.");
  }
  auto result = nlohmann::json::parse(*text, nullptr, false);
  if (!result.is_object() || !result.contains("sustainable_rate")) {
    return bad_input(path + ": this is not the JSON of `gputally loadtest`",
                     std::string(kHint) + " Its --import takes other tools' results.");
  }
  return result;
}

void read_conditions(nlohmann::json& result, capacity::LoadTest& test) {
  if (result["model"].is_string()) test.model = result["model"];
  if (result["gpus"].is_number()) test.gpus = result["gpus"];
  nlohmann::json& mix = result["mix"];
  if (mix.is_object() && mix["input_tokens"].is_number() && mix["output_tokens"].is_number()) {
    test.tokens = mix["input_tokens"].get<double>() + mix["output_tokens"].get<double>();
  }
  for (const nlohmann::json& warning : result["warnings"]) {
    if (warning.is_string()) test.warnings.push_back(warning);
  }
}

}  // namespace

Result<capacity::Purchase> parse_purchase(std::string_view text) {
  const Result<planning::Pool> pool = plan::parse_pool(text);
  if (pool) return capacity::Purchase{pool->gpus, pool->model};
  return bad_input(config::quote(text) + " has no whole number of cards up to a million",
                   "Write it as in 32:H100.");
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
  read_conditions(result, test);
  return test;
}

}  // namespace gputally::memo
