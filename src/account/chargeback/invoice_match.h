#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "account/chargeback/reconcile.h"

namespace gputally::chargeback {

// An invoice in the names of a sheet's pools, and in whole minor units that keep its sum.
struct InvoiceMatch {
  std::map<std::string, Money> pools;
  bool has_rest = false;  // The pool without a name pays for all that have no amount of their own.
  Money unmatched;        // Of a FOCUS export.
  std::vector<InvoiceLine> unmatched_lines;
  std::set<std::string> nodes_not_invoiced;
};

InvoiceMatch match_invoice(const Invoice& invoice, const Sheet& sheet, const ReconcileTerms& terms,
                           std::vector<std::string>& warnings);

}  // namespace gputally::chargeback
