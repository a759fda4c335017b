#pragma once

#include <optional>
#include <string>

#include "app/month_end/fleet_reading.h"
#include "app/month_end/selection.h"

// From a request to the account of a window that is still open.
namespace gputally::month_end {

struct ChargeRequest {
  billing::BillRequest bill;
  chargeback::Method method;
  std::string invoice;  // A file, or empty for none.
  std::optional<waste::Request> waste;
  bool with_previous = false;  // The month before, which statements compare with.
  std::string ledger;          // Where that month may be closed; empty for any other source.
};

struct Charged {
  chargeback::Account account;
  std::optional<waste::Report> waste;
  Selection selection;  // The request's fields and filter, to be applied when it is shown.
};

// Where no sample covers the window, the account is empty and its scope says so.
Result<Charged> charge(const queries::UsageSource& source, ChargeRequest request,
                       billing::Tariff tariff, const queries::Listeners& listeners);

// Reconciles the account with its invoice, if it has one, spreads it, and checks its budgets.
void apply_method(chargeback::Account& account, const billing::Tariff& tariff);

// Puts the teams that pools and budgets name in the form in which a masking source gives them.
void mask_teams(billing::Tariff& tariff, const queries::SourceFacts& source);

// The month before `account`'s: as it was closed in the request's ledger, else worked out on the
// same terms. Nothing if the source lacks it.
Result<std::optional<chargeback::Previous>> previous_month(const queries::UsageSource& source,
                                                           const ChargeRequest& request,
                                                           const chargeback::InvoiceFile& invoices,
                                                           const billing::Tariff& tariff);

}  // namespace gputally::month_end
