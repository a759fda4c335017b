#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/time_limit.h"
#include "app/cli/usage_flags.h"
#include "app/queries/pack.h"

namespace gputally::cli {
namespace {

struct Flags {
  queries::PackRequest request;
  std::string gpu_memory;
  std::string time_limit = "10s";
  OutputFlags output;
};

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

Result<Exit> run(const Flags& flags) {
  const TimeLimit limit = TRY(TimeLimit::parse(flags.time_limit));
  queries::PackInput input = TRY(queries::read_pack_input(TRY(request_of(flags))));
  input.problem.time_limit = limit.left_to_search(std::ssize(input.problem.pods));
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
