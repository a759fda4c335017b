#include "app/server/frame.h"

#include <algorithm>

#include "app/queries/figures_words.h"
#include "app/server/pages.h"
#include "base/render/frame.h"
#include "server_templates.h"

namespace gputally::server {
namespace {

using render::Fields;

struct Control {
  const char* name;
  const char* label;
  const char* example;
};

constexpr Control kControls[] = {
    {"start", "From", "YYYY-MM-DD"}, {"end", "Until", "YYYY-MM-DD"},
    {"team", "Team", "any"},         {"namespace", "Namespace", "any"},
    {"node", "Node", "any"},         {"cluster", "Cluster", "all"},
    {"by", "Rows by", "team,model"}, {"request", "Judge a purchase", "32:H100"},
};

bool takes(const Route& route, std::string_view name) {
  return std::ranges::count(route.parameters, name) > 0;
}

Fields::List places(const Surroundings& around) {
  Fields::List list;
  for (const Route& route : routes()) {
    if (route.section.empty() || !route.in_menu || !route.admits(around.viewer)) continue;
    // A page that takes only a month would refuse the rest of a window.
    const Query carried = around.query.only(kCarried).only(route.parameters);
    list.push_back({{"name", route.section},
                    {"link", carried.url(route.path)},
                    {"current", route.section == around.route.section}});
  }
  return list;
}

Fields::List windows(const Surroundings& around) {
  const Query rest = around.query.without({"last", "start", "end", "month"});
  Fields::List list;
  const auto offer = [&](const char* name, const std::string& value, const std::string& label) {
    if (!takes(around.route, name)) return;
    list.push_back({{"name", label},
                    {"link", rest.with(name, value).url(around.route.path)},
                    {"current", around.query.get(name) == value}});
  };
  offer("last", "24h", "24 hours");
  offer("last", "7d", "7 days");
  offer("last", "30d", "30 days");
  const Calendar& calendar = around.calendar;
  const Instant latest = std::min(around.now, around.data_end.value_or(around.now)) - kHour;
  for (const Instant time : {latest, calendar.month_of(latest).start - kHour}) {
    offer("month", calendar.format(time, "%Y-%m"), calendar.format(time, "%b %Y"));
  }
  return list;
}

void add_form(Fields& fields, const Surroundings& around) {
  const Route& route = around.route;
  Fields::List controls;
  Names shown = {"format"};
  for (const Control& control : kControls) {
    if (std::ranges::count(route.controls, control.name) == 0) continue;
    std::string value;
    for (const std::string& part : around.query.list(control.name)) {
      value += (value.empty() ? "" : ",") + part;
    }
    controls.push_back({{"name", control.name},
                        {"label", control.label},
                        {"example", control.example},
                        {"value", value}});
    shown.emplace_back(control.name);
  }
  Fields::List hidden;
  const Query rest = around.query.without(shown);
  for (const auto& [name, value] : rest.fields()) {
    hidden.push_back({{"name", name}, {"value", value}});
  }
  fields.set("path", route.path);
  fields.set("has_form", !controls.empty());
  fields.set("controls", std::move(controls));
  fields.set("hidden", std::move(hidden));
}

Fields::List downloads(const Surroundings& around) {
  Fields::List list;
  if (!around.has_result) return list;
  for (const std::string& format : around.route.downloads) {
    list.push_back({{"name", format == "csv" ? "CSV" : "JSON"},
                    {"link", around.query.with("format", format).url(around.route.path)}});
  }
  return list;
}

void add_freshness(Fields& fields, const Surroundings& around) {
  if (!around.data_end) return;
  const Instant end = floor_to(*around.data_end, kMinute);
  fields.set("data_end",
             queries::local_time(end, around.calendar) + " " + around.calendar.zone_name());
  fields.set("data_time", rfc3339(end));
  const Duration age = floor_to(around.now, kMinute) - end;
  if (age > around.stale_after) fields.set("age", format_duration(age));
}

}  // namespace

render::Markup parts_html(const std::vector<Part>& parts) {
  Fields::List list;
  for (const Part& part : parts) {
    list.push_back({{"title", part.title}, {"lede", part.lede}, {"content", part.content}});
  }
  return render::fill(templates::parts_html, {{"parts", std::move(list)}});
}

Document page_of(const Outline& outline) {
  const Fields fields{{"notices", outline.notices},         {"heading", outline.heading},
                      {"subheading", outline.subheading},   {"facts", outline.facts},
                      {"parts", parts_html(outline.parts)}, {"warnings", outline.warnings}};
  return {render::page(outline.heading, render::fill(templates::outline_html, fields)), "html"};
}

std::string in_frame(std::string page, const Surroundings& around) {
  Fields::List faults;
  for (const std::string& fault : around.faults) {
    faults.push_back({{"text", fault}});
  }
  Fields fields{{"places", places(around)},
                {"windows", windows(around)},
                {"downloads", downloads(around)},
                {"faults", std::move(faults)}};
  add_form(fields, around);
  add_freshness(fields, around);
  return render::framed(std::move(page),
                        {{templates::head_html}, render::fill(templates::top_html, fields)});
}

std::string error_page(const Route& route, const Error& error) {
  const Fields fields{{"heading", route.section},
                      {"message", queries::capitalised(error.message)},
                      {"hint", error.hint}};
  return render::page(route.section, render::fill(templates::error_html, fields));
}

std::optional<listener::Response> asset_at(std::string_view path) {
  const auto asset = [](const char* type, const char* text) {
    return listener::Response{.content_type = type, .body = text};
  };
  if (path == "/assets/site.css") return asset("text/css; charset=utf-8", templates::site_css);
  if (path == "/assets/tables.js")
    return asset("text/javascript; charset=utf-8", templates::tables_js);
  if (path == "/assets/icon.svg" || path == "/favicon.ico")
    return asset("image/svg+xml", templates::icon_svg);
  if (path == "/api/v1/openapi.yaml" || path == "/openapi.yaml") {
    return asset("application/yaml", templates::openapi_yaml);
  }
  return std::nullopt;
}

}  // namespace gputally::server
