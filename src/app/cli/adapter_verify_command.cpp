#include "app/cli/adapter_verify_command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

#include "app/adapter_views/views.h"
#include "app/cli/console.h"
#include "app/cli/flag_values.h"
#include "app/cli/loadtest_flags.h"
#include "base/core/text.h"
#include "optimise/adapters/endpoint.h"

namespace gputally::cli {
namespace {

struct Flags {
  std::string base;
  std::string tuned;
  std::string adapter;
  std::string max_residual;
  adapters::BehaviourRequest served;
  std::string prompts;
  std::string tokens;
  std::string min_agreement;
  std::string max_drift;
  std::string api_key_file;
  OutputFlags output;
};

Result<adapters::WeightRequest> weight_request(const Flags& flags) {
  if (flags.base.empty() || flags.tuned.empty() || flags.adapter.empty()) {
    return bad_input("checking weights takes --base, --tuned and --adapter", "Give all three.");
  }
  adapters::WeightRequest request{flags.base, flags.tuned, flags.adapter};
  request.progress = progress_of("Comparing");
  TRY(read_flag("--max-residual", flags.max_residual, parse_share, request.most_residual));
  return request;
}

Result<adapters::BehaviourRequest> behaviour_request(const Flags& flags) {
  adapters::BehaviourRequest request = flags.served;
  if (request.tuned.url.empty() || request.adapter.url.empty()) {
    return bad_input("checking behaviour takes --tuned-url and --adapter-url", "Give both.");
  }
  request.progress = progress_of("Asking");
  request.client.bearer_token = TRY(read_secret(flags.api_key_file, "GPUTALLY_API_KEY"));
  adapters::Thresholds& limits = request.thresholds;
  TRY(read_flag("--min-agreement", flags.min_agreement, parse_share, limits.least_agreement));
  limits.most_drift =
      TRY(number_flag("--max-drift", flags.max_drift, 0, 100)).value_or(limits.most_drift);
  TRY(count_flag("--max-tokens", flags.tokens, 4096, request.tokens));
  if (flags.prompts.empty()) {
    for (std::string& text : adapters::usual_prompts()) {
      request.prompts.push_back({std::move(text)});
    }
    return request;
  }
  for (const loadtest::Prompt& prompt : TRY(loadtest::read_prompts(flags.prompts))) {
    request.prompts.push_back({prompt.text, prompt.fields});
  }
  return request;
}

Result<Exit> verify(const Flags& flags) {
  const auto& served = flags.served;
  std::optional<adapters::BehaviourRequest> behaviour;
  if (!(served.tuned.url + served.adapter.url + served.base.url + flags.prompts).empty()) {
    behaviour = TRY(behaviour_request(flags));
  }
  adapter_views::Verification verification;
  if (!(flags.base + flags.tuned + flags.adapter).empty()) {
    verification.weights = TRY(check_weights(TRY(weight_request(flags))));
  } else if (!behaviour) {
    return bad_input("there is nothing to check",
                     "Give --base, --tuned and --adapter, or --tuned-url and --adapter-url.");
  }
  if (behaviour) verification.behaviour = TRY(check_behaviour(*behaviour));
  show_status("");
  const bool json = flags.output.format() == queries::Format::json;
  TRY(write_result(json ? as_json(verification) : as_text(verification), flags.output.path));
  return verification.passed() ? Exit::done : Exit::failed;
}

}  // namespace

adapters::Progress progress_of(std::string verb) {
  using Clock = std::chrono::steady_clock;
  return [verb = std::move(verb), logged = Clock::now()](double share,
                                                         const std::string& subject) mutable {
    const std::string line = fmt::format("{:.0f}% {} {}", 100 * share, verb, printable(subject));
    show_status(line);
    if (isatty(STDERR_FILENO) == 1 || Clock::now() - logged < std::chrono::seconds(10)) return;
    print_note(line);
    logged = Clock::now();
  };
}

void add_adapter_verify(Command adapter) {
  const auto flags = std::make_shared<Flags>();
  adapters::BehaviourRequest& served = flags->served;
  Command command = adapter.subcommand("verify", "Check an adapter against its fine-tune");
  flags->output.declare(command, {"table", "json"});
  command.section("Weights");
  command.option("--base", "DIR", flags->base, "The base model");
  command.option("--tuned", "DIR", flags->tuned, "The fine-tune");
  command.option("--adapter", "DIR", flags->adapter, "Any PEFT LoRA adapter");
  command.option("--max-residual", "SHARE", flags->max_residual,
                 "Of each tensor's change, as in 20%. Default: only noise");
  command.section("Behaviour");
  command.option("--tuned-url", "URL", served.tuned.url, "The server of the fine-tune");
  command.option("--adapter-url", "URL", served.adapter.url, "The server of base and adapter");
  command.option("--base-url", "URL", served.base.url, "Default: the adapter's server");
  command.option("--tuned-model", "NAME", served.tuned.model, "Where a server has several");
  command.option("--adapter-model", "NAME", served.adapter.model, "On llama.cpp, the file's name");
  command.option("--base-model", "NAME", served.base.model, "Default: the adapter's parent");
  command.option("--prompts", "FILE", flags->prompts, "JSON Lines, a table, or one a line in .txt");
  command.option("--max-tokens", "N", flags->tokens, "Of each reply. Default: 32");
  command.option("--min-agreement", "SHARE", flags->min_agreement, "Default: 90%");
  command.option("--max-drift", "N", flags->max_drift, "In log-probability. Default: 0.1");
  command.option("--api-key-file", "FILE", flags->api_key_file,
                 "For every server. Default: the variable GPUTALLY_API_KEY");
  command.repeated("--header", "'NAME: VALUE'", served.client.headers, "For every request");
  command.option("--ca-file", "FILE", served.client.ca_file, "The servers' authority");
  command.footer("Give either group of flags, or both. It exits with 1 unless every check passes.");
  command.run([flags] { return verify(*flags); });
}

}  // namespace gputally::cli
