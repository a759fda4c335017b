#include "account/chargeback/reconcile.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "account/chargeback/invoice_match.h"
#include "account/chargeback/invoice_rows.h"
#include "base/core/spelling.h"

namespace gputally::chargeback {
namespace {

using Usage = std::vector<Entry*>;

Entry sum_of(const Usage& usage) {
  Entry sum;
  for (const Entry* entry : usage) {
    sum.add(*entry);
  }
  return sum;
}

void reprice(const Usage& usage, Money paid, const Currency& currency) {
  std::vector<billing::Claim> claims;
  for (const Entry* entry : usage) {
    claims.push_back({entry, entry->time});
  }
  const std::vector<Money> shares = billing::divide_among(paid, claims, currency);
  for (std::size_t i = 0; i < usage.size(); ++i) {
    usage[i]->cost = shares[i];
  }
}

class Reconciler {
 public:
  Reconciler(Sheet& sheet, const ReconcileTerms& terms, std::vector<std::string>& warnings)
      : sheet_(&sheet), terms_(&terms), warnings_(&warnings) {}

  Reconciliation run(const Invoice& invoice) {
    const InvoiceMatch match = match_invoice(invoice, *sheet_, *terms_, *warnings_);
    std::map<std::string, Usage> usage;
    for (const auto& [pool, amount] : match.pools) {
      usage[pool];
    }
    Usage everything;
    for (Entry& entry : sheet_->entries) {
      const std::string& pool = sheet_->value(entry, "pool");
      usage[match.has_rest && !match.pools.contains(pool) ? "" : pool].push_back(&entry);
      everything.push_back(&entry);
    }
    std::optional<Money> for_all;
    for (const auto& [pool, own] : usage) {
      const auto amount = match.pools.find(pool);
      if (amount == match.pools.end()) {
        if (!invoice.by_node) result_.not_invoiced.push_back(pool.empty() ? "(no pool)" : pool);
        settle(pool, own, std::nullopt);
      } else if (pool.empty() && own.empty() && !everything.empty()) {
        for_all = amount->second;
      } else {
        settle(pool, own, amount->second);
      }
    }
    if (for_all) share_over_all(everything, *for_all);
    if (invoice.by_node) book_unmatched(match);
    warn_of_mismatches(invoice.by_node);
    std::ranges::move(booked_, std::back_inserter(sheet_->entries));
    return std::move(result_);
  }

 private:
  void settle(const std::string& pool, const Usage& usage, std::optional<Money> paid) {
    const Entry sum = sum_of(usage);
    const Money invoiced = paid.value_or(Money{});
    result_.pools.push_back({pool, sum.time, sum.cost, invoiced});
    result_.invoiced.nanos += invoiced.nanos;
    if (usage.empty()) {
      result_.without_usage.nanos += invoiced.nanos;
      result_.lines_without_usage.push_back({pool, invoiced});
    }
    // A pool that the invoice lacks is not free, so it is never repriced.
    if (terms_->method.effective_price && paid && !usage.empty()) {
      warn_of_mixed_models(pool, usage);
      reprice(usage, invoiced, terms_->currency);
      return;
    }
    Money difference = invoiced;
    for (const Entry* entry : usage) {
      difference.nanos -= entry->cost.value_or(Money{}).nanos;
    }
    includes_unpriced_ = includes_unpriced_ || !sum.cost;
    book(pool, usage, difference);
  }

  // An amount for everything, such as a credit, where each pool has its own as well.
  void share_over_all(const Usage& usage, Money amount) {
    result_.pools.push_back({.computed = Money{}, .invoiced = amount});
    result_.invoiced.nanos += amount.nanos;
    if (!terms_->method.effective_price) {
      book("", usage, amount);
      return;
    }
    Usage priced;
    std::vector<billing::Claim> claims;
    for (Entry* entry : usage) {
      if (!entry->cost) continue;
      priced.push_back(entry);
      claims.push_back({entry, std::max(entry->cost->nanos, -entry->cost->nanos)});
    }
    if (priced.empty()) book("", usage, amount);
    const std::vector<Money> shares = billing::divide_among(amount, claims, terms_->currency);
    for (std::size_t i = 0; i < priced.size(); ++i) {
      priced[i]->cost->nanos += shares[i].nanos;
    }
  }

  // In one entry for each real pool, so that a difference for everything can be spread within each.
  void book(const std::string& invoiced_as, const Usage& usage, Money difference) {
    std::map<std::string, billing::Fine> costs;
    for (const Entry* entry : usage) {
      costs[sheet_->value(*entry, "pool")] += entry->exact;
    }
    if (usage.empty()) costs[invoiced_as];
    std::vector<billing::Fine> weights;
    weights.reserve(costs.size());
    for (const auto& [pool, cost] : costs) {
      weights.push_back(cost);
    }
    const std::vector<Money> shares = billing::divide(difference, weights, terms_->currency);
    auto share = shares.begin();
    for (const auto& [pool, cost] : costs) {
      Entry& entry = booked_.emplace_back(sheet_->blank(pool));
      entry.booking = Booking::reconciliation;
      entry.invoiced_as = invoiced_as;
      entry.cost = *share++;
    }
  }

  void book_unmatched(const InvoiceMatch& match) {
    result_.without_usage = match.unmatched;
    result_.lines_without_usage = costliest(match.unmatched_lines);
    result_.not_invoiced = {match.nodes_not_invoiced.begin(), match.nodes_not_invoiced.end()};
    if (match.unmatched == Money{} || terms_->method.matched_only) return;
    result_.invoiced.nanos += match.unmatched.nanos;
    Entry& entry = booked_.emplace_back(sheet_->blank(""));
    entry.booking = Booking::unmatched;
    entry.cost = match.unmatched;
  }

  void warn_of_mixed_models(const std::string& pool, const Usage& usage) {
    std::set<std::string> models;
    for (const Entry* entry : usage) {
      models.insert(sheet_->value(*entry, "model"));
    }
    models.erase("");
    if (models.size() < 2) return;
    warnings_->push_back(fmt::format(
        "One effective price covers {}{}, so holders of the cheaper cards pay for the dearer. "
        "Invoice each model as its own pool, or use --spread in place of --effective-price.",
        list_names({models.begin(), models.end()}), pool.empty() ? "" : " in pool " + pool));
  }

  void warn_of_mismatches(bool by_node) {
    const std::string amount = format_price(result_.without_usage, terms_->currency);
    if (result_.without_usage != Money{} && !by_node) {
      warnings_->push_back(fmt::format(
          "The invoice has {} for pools in which no card was seen. It stays with the platform. "
          "Check their spelling against the node label {}.",
          amount, terms_->pool_label));
    } else if (result_.without_usage != Money{} && !terms_->method.matched_only) {
      warnings_->push_back(fmt::format(
          "The invoice has {} for resources that are no GPU node. It stays with the platform. If "
          "the export covers more than the GPU fleet, add --matched-only.",
          amount));
    }
    if (!result_.not_invoiced.empty()) {
      warnings_->push_back(fmt::format(
          "The invoice has nothing for {} {}, so the reconciliation takes that cost back. {}",
          by_node ? "node" : "pool", list_names(result_.not_invoiced),
          by_node ? "Check that kube_node_info has their provider_id, and the export their rows."
                  : "Add a row for each, or one without a pool for all the rest."));
    }
    if (includes_unpriced_) {
      warnings_->emplace_back(
          "The reconciliation also holds what was paid for the rows that have no price. Give them "
          "one, or let the invoice set it with --effective-price.");
    }
  }

  Sheet* sheet_;
  const ReconcileTerms* terms_;
  std::vector<std::string>* warnings_;
  Reconciliation result_;
  std::vector<Entry> booked_;
  bool includes_unpriced_ = false;
};

}  // namespace

std::optional<Money> PoolBalance::difference() const {
  if (!computed) return std::nullopt;
  return Money{invoiced.nanos - computed->nanos};
}

std::optional<Money> PoolBalance::effective_price() const {
  if (time == 0) return std::nullopt;
  const int sign = invoiced.nanos < 0 ? -1 : 1;
  const billing::Rate rate{invoiced.nanos * sign * billing::kFinePerNano, time};
  const Result<billing::Fine> price = billing::cost_of(records::kGpuHour, rate);
  if (!price) return std::nullopt;
  return Money{*price / billing::kFinePerNano * sign};
}

Reconciliation reconcile(Sheet& sheet, const Invoice& invoice, const ReconcileTerms& terms,
                         std::vector<std::string>& warnings) {
  return Reconciler(sheet, terms, warnings).run(invoice);
}

}  // namespace gputally::chargeback
