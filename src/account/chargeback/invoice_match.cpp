#include "account/chargeback/invoice_match.h"

#include <algorithm>

#include "account/chargeback/node_index.h"
#include "base/core/text.h"

namespace gputally::chargeback {
namespace {

// The sheet's spelling of a pool, if it has it in any letter case.
std::string spelling_of(const std::string& typed, const std::set<std::string>& pools) {
  if (pools.contains(typed)) return typed;
  const auto alike = std::ranges::find_if(
      pools, [&](const std::string& pool) { return equal_ignoring_case(pool, typed); });
  return alike == pools.end() ? typed : *alike;
}

InvoiceMatch by_pool(const Invoice& invoice, const Sheet& sheet, bool has_pools,
                     std::vector<std::string>& warnings) {
  std::set<std::string> pools;
  for (const Entry& entry : sheet.entries) {
    pools.insert(sheet.value(entry, "pool"));
  }
  InvoiceMatch match;
  for (const InvoiceLine& line : invoice.lines) {
    match.pools[has_pools ? spelling_of(line.name, pools) : ""].nanos += line.amount.nanos;
  }
  match.has_rest = match.pools.contains("");
  if (!has_pools && !invoice.lines.back().name.empty()) {
    warnings.emplace_back(
        "The invoice names pools and the config does not, so its amounts count as one, for the "
        "whole fleet. Name their node label in the config, as in pools: {label: NAME}.");
  }
  return match;
}

// A node that changed pools counts in the one where it spent longest.
std::map<std::string, std::string> pools_of_nodes(const Sheet& sheet) {
  std::map<std::string, std::map<std::string, records::TotalGpuTime>> times;
  for (const Entry& entry : sheet.entries) {
    times[billed_group(sheet.value(entry, "provider_id"))][sheet.value(entry, "pool")] +=
        entry.time;
  }
  std::map<std::string, std::string> pools;
  for (const auto& [provider_id, own] : times) {
    pools[provider_id] =
        std::ranges::max_element(own, {}, [](const auto& pool) { return pool.second; })->first;
  }
  return pools;
}

InvoiceMatch by_node(const Invoice& invoice, const Sheet& sheet) {
  const std::map<std::string, std::string> pools = pools_of_nodes(sheet);
  InvoiceMatch match{.unmatched = invoice.other, .unmatched_lines = invoice.others};
  std::set<std::string> invoiced;
  for (const InvoiceLine& line : invoice.lines) {
    const auto pool = pools.find(billed_group(line.name));
    if (pool == pools.end()) {
      match.unmatched.nanos += line.amount.nanos;
      match.unmatched_lines.push_back(line);
      continue;
    }
    match.pools[pool->second].nanos += line.amount.nanos;
    invoiced.insert(pool->first);
  }
  for (const Entry& entry : sheet.entries) {
    if (invoiced.contains(billed_group(sheet.value(entry, "provider_id")))) continue;
    match.nodes_not_invoiced.insert(sheet.value(entry, "node"));
  }
  return match;
}

// Each part becomes the step that it makes in the rounded running sum.
void round_parts(InvoiceMatch& match, const Currency& currency) {
  billing::Fine sum = 0;
  const auto round_next = [&](Money& part) {
    const Money before = billing::rounded(sum, currency);
    sum += part.nanos * billing::kFinePerNano;
    part = {billing::rounded(sum, currency).nanos - before.nanos};
  };
  for (auto& [pool, amount] : match.pools) {
    round_next(amount);
  }
  round_next(match.unmatched);
}

}  // namespace

InvoiceMatch match_invoice(const Invoice& invoice, const Sheet& sheet, const ReconcileTerms& terms,
                           std::vector<std::string>& warnings) {
  InvoiceMatch match = invoice.by_node
                           ? by_node(invoice, sheet)
                           : by_pool(invoice, sheet, !terms.pool_label.empty(), warnings);
  round_parts(match, terms.currency);
  return match;
}

}  // namespace gputally::chargeback
