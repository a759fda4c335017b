#include "base/render/markup.h"

#include <kainjow/mustache.hpp>
#include <stdexcept>

#include "base/core/text.h"
#include "base/render/frame.h"
#include "render_templates.h"

namespace gputally::render {
namespace {

using Data = kainjow::mustache::data;

// Line breaks are kept for tooltips.
std::string printable_lines(std::string_view text) {
  std::string safe;
  for (const std::string_view line : split(text, "\n")) {
    safe.append(safe.empty() ? "" : "\n").append(printable(line));
  }
  return safe;
}

Data data_of(const Fields& fields);

struct ToData {
  Data operator()(bool flag) const { return flag; }
  Data operator()(const std::string& text) const {
    return text.empty() ? Data(false) : Data(printable_lines(text));
  }
  Data operator()(const Markup& markup) const {
    return markup.html.empty() ? Data(false) : Data(markup.html);
  }
  Data operator()(const Fields::List& list) const {
    Data items(Data::type::list);
    for (const Fields& item : list) {
      items.push_back(data_of(item));
    }
    return items;
  }
};

Data data_of(const Fields& fields) {
  Data object;
  for (const auto& [name, value] : fields.values()) {
    object.set(name, std::visit(ToData{}, value));
  }
  return object;
}

}  // namespace

Fields::Fields(std::initializer_list<std::pair<const std::string, Value>> values)
    : values_(values) {}

void Fields::set(const std::string& name, Value value) {
  values_.insert_or_assign(name, std::move(value));
}

Markup fill(std::string_view mustache, const Fields& fields) {
  kainjow::mustache::mustache parsed{std::string(mustache)};
  if (!parsed.is_valid()) throw std::logic_error("broken template: " + parsed.error_message());
  return {parsed.render(data_of(fields))};
}

std::string page(const std::string& title, const Markup& body) {
  const Markup style{std::string(templates::page_css) + templates::charts_css};
  return fill(templates::page_html, {{"title", title}, {"style", style}, {"body", body}}).html;
}

// Outside text is escaped, so these marks can only be the template's own.
std::string framed(std::string document, const Frame& frame) {
  document.insert(document.find("<main>"), frame.top.html);
  document.insert(document.find("</head>"), frame.head.html);
  const std::size_t policy = document.find(R"(<meta http-equiv="Content-Security-Policy")");
  return document.erase(policy, document.find('\n', policy) + 1 - policy);
}

}  // namespace gputally::render
