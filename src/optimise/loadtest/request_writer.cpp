#include "optimise/loadtest/request_writer.h"

#include <nlohmann/json.hpp>

#include "base/core/text.h"
#include "optimise/loadtest/documents.h"

namespace gputally::loadtest {
namespace {

using nlohmann::json;

// Words so common that a tokenizer has one token for each.
constexpr std::string_view kWords =
    "time year way day man thing world life hand part child eye place work week case point group "
    "number fact water room area money story month book job word side kind head house friend power "
    "hour game line end law car city name team idea body face level door art war party result "
    "change reason girl air force food road river tree";

constexpr std::int64_t kBytesPerToken = 4;

void merge(json& body, const std::string& fields) {
  if (!fields.empty()) body.merge_patch(json::parse(fields));
}

}  // namespace

Result<void> check_fields(const std::string& text) {
  if (text.empty() || parse_document(text).value_or(Document()).is_map()) return {};
  return bad_input("is not a JSON object", R"(Write it as '{"temperature": 0}'.)");
}

// Random from the first word on, so that no two prompts share a block of the prefix cache.
std::string RequestWriter::made_up(std::int64_t tokens) {
  static const std::vector<std::string_view> words = split(kWords, " ");
  std::string text;
  for (std::int64_t token = 0; token < tokens; ++token) {
    if (token > 0) text += ' ';
    text += words[random_() % words.size()];
  }
  return text;
}

Written RequestWriter::write(std::size_t row) {
  const Size size = mix_.sizes[row % mix_.sizes.size()];
  const bool is_made_up = mix_.prompts.empty();
  const Prompt prompt = is_made_up ? Prompt{.text = made_up(size.input_tokens)}
                                   : mix_.prompts[row % mix_.prompts.size()];
  Asked asked{prompt.expectation.over(mix_.expectation), size.input_tokens};

  json body{{"model", dialect_.model},
            {"max_tokens", prompt.max_tokens.value_or(size.output_tokens)},
            {"stream_options", {{"include_usage", true}}}};
  if (dialect_.chat) {
    body["messages"] = json::array({{{"role", "user"}, {"content", prompt.text}}});
  } else {
    body["prompt"] = prompt.text;
  }
  if (!is_made_up) {
    const std::string said = prompt.text + prompt.fields;
    asked.input_tokens = 1 + std::ssize(said) / kBytesPerToken;
    asked.repeated = !sent_.insert(std::hash<std::string>()(said)).second;
  } else if (asked.expectation.empty()) {
    asked.asked_tokens = size.output_tokens;
    if (dialect_.ignores_eos) body["ignore_eos"] = true;
  }
  merge(body, mix_.fields);
  merge(body, prompt.fields);
  body["stream"] = true;
  return {body.dump(-1, ' ', false, json::error_handler_t::replace), std::move(asked)};
}

}  // namespace gputally::loadtest
