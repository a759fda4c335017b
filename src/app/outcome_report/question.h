#pragma once

#include <string>
#include <vector>

#include "account/billing/tariff.h"
#include "account/outcomes/report.h"
#include "app/queries/usage_source.h"
#include "app/queries/window.h"
#include "app/trace_input/read.h"
#include "base/config/token_price.h"
#include "io/http/client.h"

// From the inputs of `outcomes` to its report.
namespace gputally::outcome_report {

struct Question {
  trace_input::Inputs inputs;  // Its window, and the request's times, follow from the next two.
  queries::WindowText window;
  Instant now;

  billing::Tariff tariff;
  std::vector<config::TokenPrice> token_prices;
  std::vector<std::string> token_price_files;

  const queries::UsageSource* usage = nullptr;  // Of the GPUs, if there is one.
  records::Basis basis = records::Basis::memory;
  std::vector<std::string> opencost;  // URLs and files.
  http::ClientOptions opencost_client;
  std::vector<std::string> namespaces;
  Duration period = kHour;  // Whole hours.

  outcomes::Request request;
};

// Reads the files of prices and allocations, so that a server can refuse to start without them.
Result<void> check_files(const Question& question);

Result<outcomes::Report> answer(const Question& question, const queries::Listeners& listeners);

}  // namespace gputally::outcome_report
