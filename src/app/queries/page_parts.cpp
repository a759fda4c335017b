#include "app/queries/page_parts.h"

#include <ranges>

#include "queries_templates.h"

namespace gputally::queries {

using render::Fields;

render::Markup notices_html(const billing::Scope& scope, const ViewOptions& options,
                            const std::vector<Notice>& more) {
  std::vector<Notice> notices = notices_of(scope, options);
  notices.insert(notices.end(), more.begin(), more.end());
  Fields::List list;
  for (const Notice& notice : notices) {
    list.push_back({{"title", notice.title}, {"text", notice.text}, {"severe", notice.severe}});
  }
  return render::fill(templates::notices_html, {{"notices", std::move(list)}});
}

render::Markup facts_html(const std::vector<Fact>& facts) {
  Fields::List list;
  for (const Fact& fact : facts) {
    list.push_back({{"name", fact.name},
                    {"value", fact.value},
                    {"unit", fact.unit},
                    {"meaning", fact.meaning},
                    {"detail", fact.detail}});
  }
  return render::fill(templates::facts_html,
                      {{"facts", std::move(list)}, {"many", facts.size() > 3}});
}

render::Markup warnings_html(const billing::Scope& scope) {
  if (scope.warnings.empty()) return {};
  Fields::List list;
  for (const std::string& warning : scope.warnings) {
    // Commands stand between backticks.
    Fields::List parts;
    for (const auto part : std::views::split(warning, '`')) {
      parts.push_back(
          {{"text", std::string(part.begin(), part.end())}, {"code", parts.size() % 2 == 1}});
    }
    list.push_back({{"parts", std::move(parts)}});
  }
  return render::fill(templates::warnings_html, {{"warnings", std::move(list)}});
}

}  // namespace gputally::queries
