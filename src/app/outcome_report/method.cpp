#include <fmt/format.h>

#include "app/outcome_report/amounts.h"
#include "app/outcome_report/words.h"
#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::outcome_report {
namespace {

using outcomes::Report;

std::string money_words(Money money) {
  return shown(money.nanos * billing::kFinePerNano);
}

std::string lines_words(const std::vector<outcomes::Remainder>& lines) {
  std::vector<std::string> names;
  names.reserve(lines.size());
  for (const outcomes::Remainder& line : lines) {
    names.push_back(line.name + " " + shown(line.cost));
  }
  return list_names(names);
}

std::string opencost_words(const Report& report) {
  if (!report.opencost) return "Left out. --opencost adds CPU, memory, storage and network.";
  const outcomes::OpenCostSummary& summary = *report.opencost;
  const opencost::Costs& counted = summary.counted;
  std::string text = fmt::format(
      "From {} of OpenCost, taken to be in {}: CPU {}, memory {}, storage {}, network {}",
      render::counted(summary.allocations, "allocation"), report.scope.currency.code,
      money_words(counted.cpu), money_words(counted.memory), money_words(counted.storage),
      money_words(counted.network));
  if (counted.shared != Money{}) {
    text += fmt::format(", and {} as it assigned shared and external cost",
                        money_words(counted.shared));
  }
  std::vector<std::string> left_out;
  const auto leave_out = [&](Money money, std::string_view what) {
    if (money != Money{}) left_out.push_back(fmt::format("{} {}", money_words(money), what));
  };
  leave_out(summary.gpu_left_out, "for GPUs, whose cost comes from the bill alone");
  leave_out(summary.covered_by_nodes, "for CPU and memory that a whole-node price covers");
  leave_out(summary.outside_window, "outside the window");
  if (!left_out.empty()) text += fmt::format(". Not counted: {}", fmt::join(left_out, "; "));
  return text + ".";
}

std::string gpu_words(const Report& report) {
  if (!report.has_bill)
    return "Left out. They need --ledger, --prometheus or --metrics, and a price.";
  return fmt::format("From the bill, with shared cards divided by {}.{}{}",
                     name_of(report.scope.basis), report.scope.price_note.empty() ? "" : " ",
                     report.scope.price_note);
}

std::string shared_words(const Report& report) {
  const outcomes::TokenWeights& weights = report.request.weights;
  const auto weight = [](std::int64_t thousandths) {
    return static_cast<double>(thousandths) / 1000;
  };
  return fmt::format(
      "Each {} of a workload, start-up and waiting included, goes to the model calls that it "
      "served, by tokens weighted {:g} for input, {:g} for cache reads, {:g} for cache writes and "
      "{:g} for output; or else to the traces that it ran, by duration; or else equally to its "
      "next batch results. Traffic without a trace bears nothing.",
      format_duration(report.period), weight(weights.input), weight(weights.cache_read),
      weight(weights.cache_write), weight(weights.output));
}

std::string idle_words(const Report& report) {
  if (report.idle_lines.empty()) return "None.";
  return fmt::format(
      "Periods without a request, and capacity that nobody held, count in the total and in no "
      "workflow: {}.",
      lines_words(report.idle_lines));
}

std::string unjoined_words(const Report& report) {
  std::string text = "None.";
  if (!report.unjoined_lines.empty()) {
    text = fmt::format("No trace or result leads to these, which count in the total only: {}.",
                       lines_words(report.unjoined_lines));
    if (report.namespaces.empty()) text += " --namespace narrows the total.";
  }
  if (report.opencost && report.traces_without_workload > 0) {
    text += fmt::format(
        " OpenCost has no workload for {}: the join needs their time and their resource's "
        "k8s.namespace.name, with k8s.deployment.name, k8s.pod.name or service.name.",
        render::counted(report.traces_without_workload, "trace"));
  }
  return text;
}

std::string spans_words(const traces::Counts& counts) {
  std::vector<std::string> once;
  if (counts.repeating_parents > 0) {
    once.push_back(render::counted(counts.repeating_parents, "parent") + " repeating a child");
  }
  if (counts.seen_twice > 0)
    once.push_back(render::counted(counts.seen_twice, "call") + " seen twice");
  if (counts.resent > 0) once.push_back(render::counted(counts.resent, "resent span"));
  const std::string read = render::counted(counts.spans, "span") + ".";
  return once.empty() ? read : fmt::format("{} Not counted again: {}.", read, list_names(once));
}

}  // namespace

std::vector<queries::Note> method_of(const Report& report) {
  std::vector<queries::Note> notes;
  if (report.counts.spans > 0) notes.push_back({"Read", spans_words(report.counts)});
  notes.push_back({"GPUs", gpu_words(report)});
  if (!report.request.teams.empty()) {
    notes.push_back({"Teams", fmt::format("Only the work of {} is counted, with its share of the "
                                          "workloads that it ran on or called. Idle and unjoined "
                                          "cost is left out.",
                                          list_names(report.request.teams))});
    notes.push_back({"Shared", shared_words(report)});
    return notes;
  }
  notes.push_back({"Other cost", opencost_words(report)});
  if (!report.has_bill && !report.opencost) {
    notes.push_back({"Shared", "Only tokens are priced, so nothing is shared, idle or unjoined."});
    return notes;
  }
  if (!report.namespaces.empty()) {
    notes.push_back({"Namespaces", fmt::format("Only the workloads of {} are counted.",
                                               list_names(report.namespaces))});
  }
  notes.push_back({"Shared", shared_words(report)});
  notes.push_back({"Idle", idle_words(report)});
  notes.push_back({"Unjoined", unjoined_words(report)});
  return notes;
}

}  // namespace gputally::outcome_report
