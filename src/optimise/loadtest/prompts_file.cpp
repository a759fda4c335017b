#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/core/text.h"
#include "base/tables/table.h"
#include "optimise/loadtest/documents.h"
#include "optimise/loadtest/mix.h"

namespace gputally::loadtest {
namespace {

using nlohmann::json;
using Prompts = std::vector<Prompt>;

constexpr std::size_t kMostMib = 256;
constexpr const char* kExample = R"(Write a line as {"prompt": "2+2?", "expected": "4"}.)";

enum Column : std::uint8_t { kPrompt, kMaxTokens, kExpected, kPattern, kKeys, kJson };

std::vector<std::string> keys_in(std::string_view text) {
  std::vector<std::string> keys;
  for (const std::string_view key : split(text, ",;|")) {
    if (!trimmed(key).empty()) keys.emplace_back(trimmed(key));
  }
  return keys;
}

Result<bool> yes_in(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "1") return true;
  if (word == "false" || word == "no" || word == "0" || word.empty()) return false;
  return bad_input("json: is neither true nor false", "Write true, or leave it empty.");
}

// `cell` gives the text of a column, from a table or from JSON.
Result<Prompt> prompt_of(const std::function<std::string(Column)>& cell) {
  Prompt prompt{.text = cell(kPrompt)};
  if (!cell(kMaxTokens).empty()) {
    const Result<std::int64_t> count = token_count(parse_number(cell(kMaxTokens)));
    if (!count) return std::unexpected(count.error().at("max_tokens"));
    prompt.max_tokens = *count;
  }
  prompt.expectation.json = TRY(yes_in(cell(kJson)));
  prompt.expectation.keys = keys_in(cell(kKeys));
  prompt.expectation.pattern = TRY(compile_pattern(cell(kPattern)));
  if (!cell(kExpected).empty()) prompt.expectation.answer = cell(kExpected);
  return prompt;
}

const tables::Layout& layout() {
  static const tables::Layout layout{.columns = {{{"prompt", "question"}, true},
                                                 {{"max_tokens", "output_tokens"}},
                                                 {{"expected", "answer", "expected_answer"}},
                                                 {{"pattern", "regex"}},
                                                 {{"keys", "required_keys"}},
                                                 {{"json"}}}};
  return layout;
}

Result<Prompts> read_rows(std::string_view text, const std::string& path) {
  const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t size = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(size);
    return size;
  };
  Prompts prompts;
  TRY(tables::read_table(bytes, path, layout(), [&](const tables::Row& row) -> Result<void> {
    if (row.text(kPrompt).empty()) return row.refuse(kPrompt, "is empty", "Write what to ask.");
    // The table's reader knows how thousands are marked.
    std::string max_tokens;
    if (!row.text(kMaxTokens).empty()) {
      max_tokens = fmt::format("{}", TRY(row.whole_quantity(kMaxTokens)).value);
    }
    Result<Prompt> prompt = prompt_of([&](Column column) {
      return column == kMaxTokens ? max_tokens : std::string(row.text(column));
    });
    if (!prompt) return row.refuse(prompt.error().message, prompt.error().hint);
    prompts.push_back(*std::move(prompt));
    return {};
  }));
  return prompts;
}

std::string text_of(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  std::string joined;
  for (const json& item : value) {
    joined += text_of(item) + ",";
  }
  return joined;
}

// Members that are not ours go into the request.
Result<Prompt> read_object(json object) {
  if (object.is_string()) object = {{"prompt", object}};
  if (!object.is_object()) return bad_input("is not a JSON object", kExample);
  std::vector<std::string> cells;
  for (const tables::Column& column : layout().columns) {
    std::string& cell = cells.emplace_back();
    for (const std::string& name : column.names) {
      if (object.contains(name)) cell = text_of(object[name]);
      object.erase(name);
    }
  }
  Prompt prompt = TRY(prompt_of([&](Column column) { return cells[column]; }));
  const bool has_messages = object.contains("messages") && object["messages"].is_array();
  if (prompt.text.empty() && !has_messages) {
    return bad_input("has neither a prompt nor a list of messages", kExample);
  }
  prompt.fields = object.dump();
  return prompt;
}

Result<Prompts> read_list(std::string_view text, const std::string& path) {
  Prompts prompts;
  const json document = json::parse(text);
  for (const json& item : document.is_array() ? document : json::array({document})) {
    Result<Prompt> prompt = read_object(item);
    const std::string place = fmt::format("{}: prompt {}", path, prompts.size() + 1);
    if (!prompt) return std::unexpected(prompt.error().at(place));
    prompts.push_back(*std::move(prompt));
  }
  return prompts;
}

Result<Prompts> read_lines(std::string_view text, const std::string& path, bool as_json) {
  Prompts prompts;
  std::size_t number = 0;
  for (const auto part : std::views::split(text, text.contains('\n') ? '\n' : '\r')) {
    ++number;
    const std::string_view line = trimmed({part.begin(), part.end()});
    if (line.empty()) continue;
    Result<Prompt> prompt = Prompt{.text = std::string(line)};
    if (as_json) prompt = read_object(parse_document(line) ? json::parse(line) : json());
    if (!prompt) return std::unexpected(prompt.error().at(fmt::format("{}:{}", path, number)));
    prompts.push_back(*std::move(prompt));
  }
  return prompts;
}

Result<Prompts> read_any(std::string_view text, const std::string& path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".txt")) return read_lines(text, path, false);
  const bool is_json =
      trimmed(text).starts_with('{') || trimmed(text).starts_with('[') || name.ends_with(".jsonl");
  if (!is_json) return read_rows(text, path);
  return parse_document(text) ? read_list(text, path) : read_lines(text, path, true);
}

}  // namespace

Result<Prompts> read_prompts(const std::string& path) {
  Prompts prompts = TRY(read_any(TRY(read_whole_file(path, kMostMib)), path));
  if (prompts.empty()) return bad_input(path + ": there are no prompts in it", kExample);
  return prompts;
}

bool Mix::has_checks() const {
  const auto is_checked = [](const Prompt& prompt) { return !prompt.expectation.empty(); };
  return !expectation.empty() || std::ranges::any_of(prompts, is_checked);
}

}  // namespace gputally::loadtest
