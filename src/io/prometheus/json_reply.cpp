#include "io/prometheus/json_reply.h"

#include <fmt/core.h>
#include <simdjson.h>

#include "base/core/text.h"
#include "io/prometheus/input.h"
#include "io/prometheus/names.h"
#include "io/prometheus/numbers.h"

namespace gputally::prometheus {
namespace {

using simdjson::SUCCESS;
using simdjson::dom::array;
using simdjson::dom::element;
using simdjson::dom::object;

constexpr std::size_t kQuotedLength = 300;

std::unexpected<Error> misshapen(std::string_view what) {
  return bad_input(fmt::format("the JSON is not a reply of the Prometheus API: {}", what),
                   "It should be the unchanged answer of /api/v1/query or /api/v1/query_range.");
}

std::unexpected<Error> partial(std::string_view evidence) {
  return bad_input(
      fmt::format("the reply is partial, so the bill would be too small: {}", evidence),
      "Query again when all of the server's stores are reachable.");
}

std::string_view text_or_empty(simdjson::simdjson_result<element> field) {
  std::string_view text;
  return field.get(text) == SUCCESS ? text : std::string_view();
}

std::optional<std::string> error_in(element reply) {
  const std::string_view words = text_or_empty(reply["error"]);
  if (words.empty() && text_or_empty(reply["status"]) != "error") return std::nullopt;
  return std::string(words);
}

std::vector<std::string_view> texts_in(simdjson::simdjson_result<element> field) {
  std::vector<std::string_view> texts;
  array list;
  if (field.get(list) != SUCCESS) return texts;
  for (element item : list) {
    std::string_view text;
    texts.push_back(item.get(text) == SUCCESS ? text : "");
  }
  return texts;
}

Result<SeriesName> name_of(element series) {
  object fields;
  if (series["metric"].get(fields) != SUCCESS) return misshapen("a series has no \"metric\"");
  std::vector<Label> labels;
  for (const auto [name, field] : fields) {
    std::string_view value;
    if (field.get(value) != SUCCESS) return misshapen("a label's value is not a string");
    labels.push_back({std::string(name), std::string(value)});
    if (labels.size() > kMaxLabels) break;
  }
  return name_from_labels(std::move(labels));
}

std::optional<double> number_in(element field) {
  std::string_view text;
  double number = 0;
  const bool is_number = field.get(text) == SUCCESS ? take_number(text, number) && text.empty()
                                                    : field.get(number) == SUCCESS;
  return is_number ? std::optional(number) : std::nullopt;
}

class ReplyReader {
 public:
  ReplyReader(Interval range, SeriesTable& table) : range_(range), table_(table) {}

  Result<void> read(element value) {
    if (array items; value.get(items) == SUCCESS) {
      for (const element item : items) {
        TRY(read(item));
      }
      return {};
    }
    return value["metric"].error() == SUCCESS ? read_series(value) : read_reply(value);
  }

  std::vector<std::string> take_remarks() { return std::move(remarks_); }

 private:
  Result<void> read_reply(element reply) {
    if (const auto words = error_in(reply)) {
      return bad_input("the reply is an error: " + excerpt(*words, kQuotedLength),
                       "Put right what the server names, and query again.");
    }
    TRY(check_whole(reply));
    const std::string_view type = text_or_empty(reply["data"]["resultType"]);
    if (type != "vector" && type != "matrix") return misshapen("it holds no vector or matrix");
    element result;
    if (reply["data"]["result"].get(result) != SUCCESS) return misshapen("it has no \"result\"");
    if (result.is_null()) return {};
    array all_series;
    if (result.get(all_series) != SUCCESS) return misshapen("its \"result\" is not a list");
    for (const element series : all_series) {
      TRY(read_series(series));
    }
    return {};
  }

  // Thanos and Prometheus report a store that failed only as a warning, in words that vary. So any
  // warning counts as one, but for the query engine's marked remarks on the query itself.
  Result<void> check_whole(element reply) {
    if (bool is_partial = false; reply["isPartial"].get(is_partial) == SUCCESS && is_partial) {
      return partial("isPartial is true");
    }
    for (const std::string_view warning : texts_in(reply["warnings"])) {
      if (!warning.starts_with("PromQL ")) return partial(excerpt(warning, kQuotedLength));
      remarks_.push_back(excerpt(warning, kQuotedLength));
    }
    for (const std::string_view info : texts_in(reply["infos"])) {
      remarks_.push_back(excerpt(info, kQuotedLength));
    }
    return {};
  }

  Result<void> read_series(element series) {
    SeriesName name = TRY(name_of(series));
    Samples* columns = TRY(table_.columns_of(std::move(name)));
    samples_.times.clear();
    samples_.values.clear();
    TRY(read_samples(series));
    if (columns == nullptr) {
      table_.note_unwanted(samples_.times.size());
      return {};
    }
    columns->times.insert(columns->times.end(), samples_.times.begin(), samples_.times.end());
    columns->values.insert(columns->values.end(), samples_.values.begin(), samples_.values.end());
    return table_.note_timing(true);
  }

  Result<void> read_samples(element series) {
    if (element pair; series["value"].get(pair) == SUCCESS) return add_pair(pair);
    array values;
    if (series["values"].get(values) != SUCCESS) {
      const bool is_histogram =
          series["histogram"].error() == SUCCESS || series["histograms"].error() == SUCCESS;
      return is_histogram ? Result<void>() : misshapen("a series has no \"values\"");
    }
    if (array times; series["timestamps"].get(times) == SUCCESS) return add_columns(times, values);
    for (const element pair : values) {
      TRY(add_pair(pair));
    }
    return {};
  }

  Result<void> add_pair(element pair) {
    array parts;
    if (pair.get(parts) != SUCCESS || parts.size() != 2) {
      return misshapen("a sample is not a time and a value");
    }
    auto part = parts.begin();
    const element time = *part;
    return add(time, *++part);
  }

  Result<void> add_columns(array times, array values) {
    auto time = times.begin();
    auto value = values.begin();
    for (; time != times.end() && value != values.end(); ++time, ++value) {
      // VictoriaMetrics exports a staleness marker as null.
      if (!(*value).is_null()) TRY(add(*time, *value));
    }
    if (time == times.end() && value == values.end()) return {};
    return misshapen("a series has unequal numbers of values and timestamps");
  }

  Result<void> add(element time_field, element value_field) {
    const std::optional<double> timestamp = number_in(time_field);
    const std::optional<double> value = number_in(value_field);
    if (!timestamp || !value) return misshapen("a sample is not a number");
    const std::optional<Instant> time = to_instant(*timestamp);
    if (!time) return implausible_timestamp();
    if (range_.contains(*time)) {
      samples_.times.push_back(*time);
      samples_.values.push_back(*value);
    }
    return {};
  }

  Interval range_;
  SeriesTable& table_;
  Samples samples_;  // Of the series being read.
  std::vector<std::string> remarks_;
};

Result<element> parse(simdjson::dom::parser& parser, std::string_view json) {
  take(json, kByteOrderMark);
  element root;
  simdjson::error_code error = parser.allocate(json.size(), kMaxJsonDepth + 1);
  if (error == SUCCESS) {
    error = json.empty() ? simdjson::EMPTY : parser.parse(json.data(), json.size()).get(root);
  }
  if (error == SUCCESS) return root;
  return bad_input(fmt::format("the JSON is cut short or damaged ({})", error_message(error)),
                   "Query again, and keep the reply unchanged.");
}

}  // namespace

Result<std::vector<std::string>> read_json_reply(std::string_view json, Interval range,
                                                 SeriesTable& table) {
  simdjson::dom::parser parser;
  ReplyReader reader(range, table);
  const element root = TRY(parse(parser, json));
  TRY(reader.read(root));
  return reader.take_remarks();
}

std::optional<std::string> error_in_reply(std::string_view json) {
  simdjson::dom::parser parser;
  const Result<element> reply = parse(parser, json);
  return reply ? error_in(*reply) : std::nullopt;
}

bool looks_like_html(std::string_view text) {
  take(text, kByteOrderMark);
  return trimmed(text).starts_with('<');
}

bool is_utf8(std::string_view text) {
  return simdjson::validate_utf8(text);
}

}  // namespace gputally::prometheus
