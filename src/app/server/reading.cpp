#include "app/server/reading.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/server/frame.h"
#include "app/server/narrowing.h"
#include "app/server/responses.h"
#include "app/terminal/messages.h"
#include "base/core/text.h"

namespace gputally::server {
namespace {

struct Refused {
  unsigned status = 400;
  Error error;
  bool repeats_query = true;
};

bool asks_for_other_teams(const Query& query, const Viewer& viewer) {
  return !viewer.reads_all && std::ranges::any_of(query.list("team"), [&](const std::string& team) {
    return std::ranges::none_of(viewer.teams, [&](const std::string& own) {
      return team == own || team == literal_glob(own);
    });
  });
}

Refused refused_for(const Error& error, const Query& query, const Viewer& viewer) {
  if (error.kind == Error::Kind::failed) {
    cli::print_error(error);
    return {503, error};
  }
  // The same words whether a name is another team's or nobody's.
  const bool names_some = query.has("namespace") || query.has("subject");
  if (viewer.reads_all || !names_some) return {400, error};
  return {
      404,
      {.message = "nothing of your team's matches that", .hint = "Check the names and the window."},
      false};
}

bool has_format(const Route& route, const std::string& format) {
  if (!route.is_page() || format.empty() || format == "html") return true;
  return std::ranges::find(route.downloads, format) != route.downloads.end();
}

std::expected<Document, Refused> work_out(const Reading& reading, const Query& query, Instant now) {
  if (asks_for_other_teams(query, reading.viewer)) {
    return std::unexpected(Refused{403, {.message = "that is not your team"}, false});
  }
  if (!has_format(reading.route, lower_case(query.get("format")))) {
    return std::unexpected(
        Refused{400,
                {.message = "format: this page has no such download",
                 .hint = fmt::format("It has {}.", fmt::join(reading.route.downloads, " and "))}});
  }
  const Asking asking{.options = reading.options,
                      .config_text = reading.config_text,
                      .viewer = reading.viewer,
                      .query = query,
                      .now = now,
                      .default_format = reading.route.is_page() ? "html" : "json",
                      .deadline = Deadline(reading.options.request_time)};
  Result<Document> document = reading.route.answer(asking);
  if (!document) return std::unexpected(refused_for(document.error(), query, reading.viewer));
  return *std::move(document);
}

std::string file_name(const Route& route) {
  const std::string last = route.path.substr(route.path.rfind('/') + 1);
  return "gputally-" + (last.empty() ? "report" : last);
}

listener::Response answer_program(const Reading& reading, const Query& query, Instant now) {
  auto document = work_out(reading, query, now);
  if (!document) return error_response(document.error().status, document.error().error);
  return response_of(*std::move(document), file_name(reading.route));
}

// A form sends the dates that were typed together with the window that it was showing.
Query typed_dates_first(const Query& query) {
  if (query.has("start")) return query.without({"last", "month"});
  return query.has("end") ? query.without({"month"}) : query;
}

listener::Response answer_person(const Reading& reading, const Result<Query>& parsed) {
  const Options& options = reading.options;
  Surroundings around{.route = reading.route,
                      .viewer = reading.viewer,
                      .query = typed_dates_first(parsed.value_or(Query())),
                      .calendar = reading.calendar,
                      .now = options.now(),
                      .data_end = latest(data_ends(options.ledger).value_or(DataEnds())),
                      .stale_after = std::max(15 * kMinute, 3 * options.every),
                      .faults = reading.faults};
  // An old ledger shows its last week, and not an empty one.
  const Instant now = std::min(around.now, ceil_to(around.data_end.value_or(around.now), kHour));
  if (around.query.has("format")) return answer_program(reading, around.query, now);

  auto document =
      parsed ? work_out(reading, around.query, now) : std::unexpected(Refused{400, parsed.error()});
  unsigned status = 200;
  if (!document) {
    const Refused refused = document.error();
    // Nothing was asked, so the reader made no mistake: there is just nothing to show yet.
    const bool is_empty = refused.status == 400 && reading.query.empty();
    status = is_empty ? 200 : refused.status;
    if (!refused.repeats_query) around.query = {};
    around.has_result = false;
    document = Document{error_page(reading.route, refused.error), "html"};
  }
  listener::Response response =
      response_of({in_frame(std::move(document->text), around), "html"}, "");
  response.status = status;
  return response;
}

}  // namespace

listener::Response answer(const Reading& reading) {
  const Result<Query> query = Query::parse(reading.query, reading.route.parameters);
  if (reading.route.is_page()) return answer_person(reading, query);
  if (!query) return error_response(400, query.error());
  return answer_program(reading, *query, reading.options.now());
}

}  // namespace gputally::server
