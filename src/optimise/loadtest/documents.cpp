#include "optimise/loadtest/documents.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/core/text.h"
#include "io/prometheus/input.h"

namespace gputally::loadtest {
namespace {

using nlohmann::json;

std::optional<Document> parse_without(std::string_view text, std::optional<std::string_view> key) {
  bool too_deep = false;
  const auto keep = [&](int depth, json::parse_event_t event, const json& parsed) {
    too_deep = too_deep || depth > kMostDepth;
    const bool is_key = event == json::parse_event_t::key;
    return !too_deep && !(is_key && parsed.get_ref<const std::string&>() == key);
  };
  auto parsed = std::make_shared<const json>(json::parse(text, keep, false));
  if (too_deep || parsed->is_discarded()) return std::nullopt;
  return Document(std::move(parsed));
}

std::string with_nulls(std::string_view text) {
  constexpr std::string_view kNotNumbers[] = {"NaN", "Infinity", "-Infinity"};
  std::string strict;
  bool in_string = false;
  while (!text.empty()) {
    const auto starts = [&](std::string_view word) { return !in_string && text.starts_with(word); };
    if (const auto* word = std::ranges::find_if(kNotNumbers, starts);
        word != std::end(kNotNumbers)) {
      strict += "null";
      text.remove_prefix(word->size());
      continue;
    }
    if (text.front() == '"') in_string = !in_string;
    const std::string_view taken = text.substr(0, text.front() == '\\' ? 2 : 1);
    strict += taken;
    text.remove_prefix(taken.size());
  }
  return strict;
}

}  // namespace

Result<std::string> read_whole_file(const std::string& path, std::size_t most_mib) {
  const auto input = prometheus::Input::open(path);
  if (!input) return std::unexpected(input.error().at(path));
  std::string text;
  std::vector<char> buffer(std::size_t{1} << 16U);
  while (text.size() <= most_mib << 20U) {
    const Result<std::size_t> size = (*input)->read(buffer);
    if (!size) return std::unexpected(size.error().at(path));
    if (*size == 0) {
      if (text.starts_with(prometheus::kByteOrderMark)) text.erase(0, 3);
      return text;
    }
    text.append(buffer.data(), *size);
  }
  return bad_input(fmt::format("{}: is larger than {} MiB", path, most_mib), "Give a part of it.");
}

std::optional<Document> parse_document(std::string_view text) {
  return parse_without(text, std::nullopt);
}

std::optional<Document> parse_results(std::string_view text) {
  return parse_without(with_nulls(text), "requests");
}

Document find(Document document, std::string_view path) {
  for (const std::string_view key : split(path, ".")) {
    document = document[key];
  }
  return document;
}

std::string scalar_text(const Document& value) {
  if (const auto number = value.number()) return fmt::format("{}", *number);
  if (const auto boolean = value.boolean()) return *boolean ? "true" : "false";
  return value.text();
}

}  // namespace gputally::loadtest
