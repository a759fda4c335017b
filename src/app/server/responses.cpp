#include "app/server/responses.h"

#include "app/queries/json_parts.h"
#include "io/listener/exposition.h"

namespace gputally::server {
namespace {

constexpr const char* kJson = "application/json";
constexpr const char* kPolicy =
    "default-src 'none'; style-src 'self' 'unsafe-inline'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

}  // namespace

listener::Response response_of(Document document, const std::string& name) {
  listener::Response response{.body = std::move(document.text),
                              .headers = {{"Cache-Control", "no-store"}}};
  if (document.format == "json") response.content_type = kJson;
  if (document.format == "metrics") response.content_type = listener::kMetricsType;
  if (document.format == "html") {
    response.content_type = "text/html; charset=utf-8";
    response.headers.emplace_back("Content-Security-Policy", kPolicy);
    response.headers.emplace_back("Referrer-Policy", "same-origin");
  }
  if (document.format == "csv" || document.format == "focus") {
    response.content_type = "text/csv; charset=utf-8";
    response.headers.emplace_back("Content-Disposition",
                                  "attachment; filename=\"" + name + ".csv\"");
  }
  return response;
}

listener::Response error_response(unsigned status, const Error& error) {
  const queries::Json body = {{"code", status},
                              {"status", "error"},
                              {"message", error.message},
                              {"hint", queries::text_or_null(error.hint)}};
  listener::Response response{status, kJson, queries::dumped(body)};
  if (status == 503) response.headers.emplace_back("Retry-After", "2");
  return response;
}

listener::Response refusal(unsigned status, std::string message, std::string hint) {
  return error_response(status, {.message = std::move(message), .hint = std::move(hint)});
}

std::string json_text(const std::string& text) {
  return queries::Json(text).dump(-1, ' ', true, queries::Json::error_handler_t::replace);
}

}  // namespace gputally::server
