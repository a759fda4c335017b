#include <fmt/core.h>

#include <algorithm>

#include "app/queries/doctor.h"
#include "app/queries/figures_words.h"
#include "app/queries/json_parts.h"
#include "base/render/layout.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

using Status = Finding::Status;

std::string_view name_of(Status status) {
  constexpr std::string_view kNames[] = {"problem", "improve", "ok"};
  return kNames[static_cast<std::size_t>(status)];
}

std::string as_json(const Diagnosis& diagnosis, const ViewOptions& options) {
  const billing::Scope& scope = diagnosis.scope;
  Json findings = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    findings.push_back({{"check", finding.check},
                        {"status", name_of(finding.status)},
                        {"found", finding.found},
                        {"effect", text_or_null(finding.effect)},
                        {"fix", text_or_null(finding.fix)}});
  }
  const Json document = {{"window",
                          {{"start", rfc3339(scope.window.start)},
                           {"end", rfc3339(scope.window.end)},
                           {"snapshot", scope.snapshot},
                           {"covered", scope.covered}}},
                         {"simulated", options.simulated},
                         {"gpus", diagnosis.gpus},
                         {"findings", findings}};
  return dumped(document);
}

std::string as_text(const Diagnosis& diagnosis, const ViewOptions& options) {
  std::string text = render::wrap(options.source, "Source   ");
  if (options.simulated) text += "         SIMULATED: no real cluster was measured.\n";
  if (!diagnosis.scope.snapshot) text += render::wrap(window_words(diagnosis.scope), "Window   ");
  text += "\n";
  for (const Finding& finding : diagnosis.findings) {
    text += render::wrap(finding.found, fmt::format("{:<9}", name_of(finding.status)));
    if (finding.status == Status::ok) continue;
    text += render::wrap(finding.effect, "         Effect: ");
    text += render::wrap(finding.fix, "         Fix:    ") + "\n";
  }
  const auto count = [&](Status status) {
    return std::ranges::count(diagnosis.findings, status, &Finding::status);
  };
  if (!text.ends_with("\n\n")) text += "\n";
  return text + fmt::format("{}, {} to improve.\n",
                            render::counted(count(Status::problem), "problem"),
                            render::counted(count(Status::improve), "thing"));
}

}  // namespace

std::string view(const Diagnosis& diagnosis, Format format, const ViewOptions& options) {
  return format == Format::json ? as_json(diagnosis, options) : as_text(diagnosis, options);
}

}  // namespace gputally::queries
