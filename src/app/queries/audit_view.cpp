#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/queries/audit.h"
#include "base/core/calendar.h"
#include "base/core/spelling.h"
#include "base/render/layout.h"
#include "base/render/numbers.h"
#include "base/render/table.h"

namespace gputally::queries {
namespace {

using Json = nlohmann::ordered_json;
using Findings = std::vector<audit::Finding>;

constexpr std::string_view kIndent = "         ";

std::string status_of(const audit::Finding& finding) {
  return finding.use ? "using" : "can-see";
}

std::string status_words(const audit::Finding& finding) {
  if (finding.use) return "using";
  return finding.route.certain ? "can see" : "may see";
}

std::string full_name(const audit::Finding& finding) {
  return finding.name_space + "/" + finding.pod;
}

std::int64_t count_pods(const Findings& findings, bool only_using = false) {
  std::set<std::string> names;
  for (const audit::Finding& finding : findings) {
    if (finding.use || !only_using) names.insert(full_name(finding));
  }
  return std::ssize(names);
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json as_json(const audit::Finding& finding, bool snapshot) {
  const audit::Route& route = finding.route;
  const std::optional<audit::Trespass>& use = finding.use;
  return {{"namespace", finding.name_space},
          {"pod", finding.pod},
          {"node", or_null(finding.node)},
          {"container", or_null(route.container)},
          {"owner", or_null(finding.owner)},
          {"cause", name_of(route.cause)},
          {"status", status_of(finding)},
          {"certain", route.certain || use},
          {"using", finding.watched ? Json(use.has_value()) : Json()},
          {"gpus", use ? Json(use->cards) : Json()},
          {"gpu_hours", use && !snapshot ? Json(records::gpu_hours(use->time)) : Json()},
          {"last_used", use ? Json(rfc3339(use->last)) : Json()},
          {"detail", route.detail},
          {"fix", route.fix}};
}

Json as_json(const audit::Report& report, const ViewOptions& options) {
  const auto list = [&](const Findings& findings) {
    Json items = Json::array();
    for (const audit::Finding& finding : findings) {
      items.push_back(as_json(finding, report.snapshot));
      if (!finding.reason.empty()) items.back()["reason"] = finding.reason;
    }
    return items;
  };
  Json window;
  if (report.window) {
    window = {{"start", rfc3339(report.window->start)},
              {"end", rfc3339(report.window->end)},
              {"snapshot", report.snapshot}};
  }
  return {{"source", options.source},
          {"simulated", options.simulated},
          {"window", window},
          {"pods",
           {{"checked", report.pods},
            {"finished", report.finished},
            {"on_nodes_without_gpus", report.without_gpus}}},
          {"findings", list(report.findings)},
          {"exempt", list(report.exempt)},
          {"ruled_out", list(report.ruled_out)},
          {"cannot_see", report.blind_spots}};
}

std::string cell_of(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number()) return render::plain(value.get<double>(), 6);
  if (!value.is_array()) return value.dump();
  std::string words;
  for (const Json& item : value) {
    words += (words.empty() ? "" : " ") + cell_of(item);
  }
  return words;
}

// The columns are the fields of a finding in JSON.
std::string as_csv(const audit::Report& report) {
  render::Table table;
  const Json fields = as_json(audit::Finding{}, false);
  for (const auto& field : fields.items()) {
    table.columns.push_back({field.key()});
  }
  for (const audit::Finding& finding : report.findings) {
    render::Table::Row& row = table.rows.emplace_back();
    for (const Json& value : as_json(finding, report.snapshot)) {
      row.cells.push_back(cell_of(value));
    }
  }
  return render::to_csv(table);
}

std::string route_text(const audit::Route& route) {
  const std::string subject = route.container.empty() ? "The pod" : "Container " + route.container;
  return render::wrap(fmt::format("{} {}.", subject, route.detail), kIndent) +
         render::wrap(route.fix, fmt::format("{}Fix: ", kIndent));
}

std::string use_text(const audit::Finding& finding, bool snapshot) {
  if (!finding.use) {
    return finding.watched ? render::wrap("The agent saw no such use.", kIndent) : "";
  }
  const audit::Trespass& use = *finding.use;
  std::string words = "Held memory on " + list_names({use.cards.begin(), use.cards.end()}, 2);
  if (!snapshot) {
    words += fmt::format(": {} GPU-hours, until {}",
                         render::number(records::gpu_hours(use.time), 2), rfc3339(use.last));
  }
  return render::wrap(words + ".", kIndent);
}

// The pods of one owner that have the same findings, such as a DaemonSet's on every node.
struct Group {
  const audit::Finding* first;
  std::string body;
  std::string status;
  std::vector<std::string> pods;
};

std::vector<Group> grouped(const audit::Report& report) {
  std::vector<Group> groups;
  std::map<std::string, std::size_t> index;
  for (auto next = report.findings.begin(); next != report.findings.end();) {
    Group group{&*next, use_text(*next, report.snapshot), status_words(*next)};
    const std::string name = full_name(*next);
    for (; next != report.findings.end() && full_name(*next) == name; ++next) {
      group.body += route_text(next->route);
      if (next->route.certain) group.status = status_words(*next);
    }
    const audit::Finding& first = *group.first;
    const std::string key = (first.owner.empty() ? name : first.name_space + " " + first.owner);
    const auto [found, added] = index.try_emplace(key + group.body, groups.size());
    if (added) groups.push_back(std::move(group));
    groups[found->second].pods.push_back(name);
  }
  return groups;
}

std::string place_of(const audit::Finding& finding) {
  return full_name(finding) + (finding.node.empty() ? "" : " on " + finding.node);
}

std::string findings_text(const audit::Report& report) {
  std::string text;
  for (const Group& group : grouped(report)) {
    const std::string who = group.pods.size() == 1
                                ? place_of(*group.first)
                                : fmt::format("{} pods of {}: {}", group.pods.size(),
                                              group.first->owner, list_names(group.pods));
    text += "\n" + render::wrap(who, fmt::format("{:<9}", group.status)) + group.body;
  }
  return text;
}

std::string excused_text(std::string_view heading, const Findings& findings) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const audit::Finding& finding : findings) {
    std::vector<std::string>& names = by_reason[finding.reason];
    if (names.empty() || names.back() != full_name(finding)) names.push_back(full_name(finding));
  }
  std::string text = findings.empty() ? "" : fmt::format("\n{}\n", heading);
  for (const auto& [reason, names] : by_reason) {
    text += render::wrap(fmt::format("{} ({}).", list_names(names), reason), "  - ");
  }
  return text;
}

std::string summary_text(const audit::Report& report, const ViewOptions& options) {
  const std::int64_t found = count_pods(report.findings);
  std::string words =
      fmt::format("{} can see GPUs that {} not given", render::counted(found, "pod"),
                  found == 1 ? "it was" : "they were");
  if (const std::int64_t active = count_pods(report.findings, true); active > 0) {
    words += fmt::format(", and {} {} using them", active, active == 1 ? "is" : "are");
  }
  std::string text = render::wrap(words + ".") + render::wrap(options.source, "Source   ");
  if (options.simulated) text += "         SIMULATED: no real cluster was measured.\n";
  if (report.window && !report.snapshot) {
    text += fmt::format("Window   {} to {}\n", rfc3339(report.window->start),
                        rfc3339(report.window->end));
  }
  text += fmt::format("Pods     {} checked", render::number(report.pods, 0));
  if (report.finished + report.without_gpus == 0) return text + "\n";
  return text + fmt::format("; skipped {} finished and {} on nodes without GPUs\n",
                            render::number(report.finished, 0),
                            render::number(report.without_gpus, 0));
}

std::string as_text(const audit::Report& report, const ViewOptions& options) {
  std::string text = summary_text(report, options) + findings_text(report);
  const auto by_variable = [](const audit::Finding& finding) {
    return finding.route.cause != audit::Cause::privileged &&
           finding.route.cause != audit::Cause::device;
  };
  if (std::ranges::any_of(report.findings, by_variable)) {
    text += "\n" + render::wrap(fmt::format(
                       "To shut out the variable on every node, set {} = false and {} = true in "
                       "the toolkit, and DEVICE_LIST_STRATEGY=volume-mounts in the device plugin.",
                       audit::kVariableSetting, audit::kMountsSetting));
  }
  text += excused_text("Exempt", report.exempt) + excused_text("Ruled out", report.ruled_out);
  text += "\nWhat this audit cannot see\n";
  for (const std::string& blind_spot : report.blind_spots) {
    text += render::wrap(blind_spot, "  - ");
  }
  return text;
}

std::map<std::string, const audit::Finding*> by_identity(const audit::Report& report) {
  std::map<std::string, const audit::Finding*> findings;
  for (const audit::Finding& one : report.findings) {
    findings[fmt::format("{} {} {}", full_name(one), one.route.container, one.route.detail)] = &one;
  }
  return findings;
}

}  // namespace

std::string view(const audit::Report& report, Format format, const ViewOptions& options,
                 bool one_line) {
  if (format == Format::csv) return as_csv(report);
  if (format != Format::json) return as_text(report, options);
  const int indent = one_line ? -1 : 2;
  return as_json(report, options).dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string view_changes(const audit::Report& before, const audit::Report& after, Instant now) {
  const auto old_ones = by_identity(before);
  const auto new_ones = by_identity(after);
  std::string text;
  for (const auto& [identity, finding] : new_ones) {
    const auto old = old_ones.find(identity);
    if (old != old_ones.end() && status_words(*old->second) == status_words(*finding)) continue;
    text += render::wrap(place_of(*finding), fmt::format("{:<9}", status_words(*finding))) +
            use_text(*finding, after.snapshot) + route_text(finding->route);
  }
  for (const auto& [identity, finding] : old_ones) {
    if (new_ones.contains(identity)) continue;
    text += render::wrap(fmt::format("{} ({})", place_of(*finding), name_of(finding->route.cause)),
                         "gone     ");
  }
  return text.empty() ? "" : fmt::format("\n{}\n{}", rfc3339(floor_to(now, kSecond)), text);
}

}  // namespace gputally::queries
