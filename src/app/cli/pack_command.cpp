#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/usage_flags.h"
#include "app/queries/pack.h"
#include "base/core/text.h"

namespace gputally::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct Flags {
  queries::PackRequest request;
  std::string gpu_memory;
  std::string time_limit = "10s";
  OutputFlags output;
};

Result<Duration> time_limit_of(const std::string& text) {
  if (text == "0" || text == "0s") return Duration::zero();
  const Result<Duration> limit = parse_duration(parse_number(text) ? text + "s" : text);
  if (!limit) return std::unexpected(limit.error().at("--time-limit"));
  if (*limit > kDay) return bad_input("--time-limit: is more than a day", "Try 10s or 5m.");
  return *limit;
}

Result<queries::PackRequest> request_of(const Flags& flags) {
  queries::PackRequest request = flags.request;
  if (request.pods_path == "-" && request.nodes_path == "-") {
    return bad_input("--pods and --nodes are both standard input", "Name a file for one.");
  }
  if (flags.gpu_memory.empty()) return request;
  const Result<std::int64_t> bytes = queries::parse_card_bytes(flags.gpu_memory);
  if (!bytes) return std::unexpected(bytes.error().at("--gpu-memory"));
  request.card_bytes = *bytes;
  return request;
}

// The limit is on the whole command, so reading is taken off it and some is kept for writing.
Duration time_to_search(Duration limit, Clock::time_point start, std::int64_t pods) {
  const auto to_write = limit / 20 + pods * std::chrono::microseconds(10);
  return std::chrono::floor<Duration>(limit - (Clock::now() - start) - to_write);
}

Result<Exit> run(const Flags& flags) {
  const Clock::time_point start = Clock::now();
  const Duration limit = TRY(time_limit_of(flags.time_limit));
  queries::PackInput input = TRY(queries::read_pack_input(TRY(request_of(flags))));
  input.problem.time_limit = time_to_search(limit, start, std::ssize(input.problem.pods));
  const packing::Packing packing = TRY(packing::pack(input.problem));

  const queries::Format format = flags.output.format();
  TRY(write_result(queries::view(input, packing, format), flags.output.path));
  if (format == queries::Format::csv) std::ranges::for_each(input.assumptions, print_note);
  return Exit::done;
}

}  // namespace

void add_pack(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.subcommand("pack", "The fewest cards or nodes for some pods, with a proven bound");
  command.required("--pods", "FILE", flags->request.pods_path,
                   "A table of name and gpus, gpu_memory or mig_profile; - is standard input");
  command.option("--nodes", "FILE", flags->request.nodes_path,
                 "A table of name, gpus, and optionally model, cpu and memory");
  command.option("--model", "NAME", flags->request.model, "The cards' model, such as H100");
  command.option("--gpu-memory", "SIZE", flags->gpu_memory,
                 "A card's memory. Default: the model's, else 80GB");
  command.option("--time-limit", "TIME", flags->time_limit,
                 "When to settle for the best packing so far. Default: 10s");
  flags->output.declare(command, {"table", "json", "csv"});
  command.footer("Example: gputally pack --pods pods.csv --gpu-memory 80GB");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
