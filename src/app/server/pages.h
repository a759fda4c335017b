#pragma once

#include <string>

#include "app/server/asking.h"
#include "base/render/markup.h"

// The pages that no command writes. Each also gives its table in other formats.
namespace gputally::server {

// The parameters that follow the reader from page to page.
inline const Names kCarried = {"last", "start", "end", "month", "timezone", "cluster", "basis"};

Result<Document> overview_page(const Asking& asking);
Result<Document> teams_page(const Asking& asking);
// One team or namespace, by workload.
Result<Document> team_page(const Asking& asking);
// One workload or pod, with its explanation.
Result<Document> workload_page(const Asking& asking);
Result<Document> fleet_page(const Asking& asking);
Result<Document> budgets_page(const Asking& asking);
Result<Document> months_page(const Asking& asking);

struct Part {
  std::string title;
  std::string lede;
  render::Markup content;
};

struct Outline {
  render::Markup notices;
  std::string heading;
  std::string subheading;
  render::Markup facts;
  std::vector<Part> parts;
  render::Markup warnings;
};

render::Markup parts_html(const std::vector<Part>& parts);
Document page_of(const Outline& outline);

}  // namespace gputally::server
