#include "account/traces/input.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <deque>

#include "account/traces/recorder.h"
#include "base/core/text.h"
#include "base/tables/table.h"
#include "base/tables/totals.h"

namespace gputally::traces {
namespace {

// A table's columns, each with the term that it stands for.
struct Shape {
  tables::Layout layout;
  std::vector<Term> terms;
  const char* hint = nullptr;
};

// Each name is a column of its own, so that a table may have two for one thing. Only the required
// field's names are one column.
Shape shape_of(Field required, const char* hint, bool (*wanted)(Field)) {
  Shape shape{.layout = {.columns = {{.required = true}}}, .terms = {Term{}}, .hint = hint};
  for (const bool plain : {true, false}) {
    for (const Term& term : terms()) {
      if (term.only_in_rows != plain) continue;
      if (term.field() == required) {
        if (shape.terms[0].name.empty()) shape.terms[0] = term;
        shape.layout.columns[0].names.emplace_back(term.name);
      } else if (wanted(term.field())) {
        shape.layout.columns.push_back({.names = {std::string(term.name)}});
        shape.terms.push_back(term);
      }
    }
  }
  return shape;
}

const Shape& calls() {
  static const Shape shape = shape_of(Field::input,
                                      "Give traces as OTLP or as Tempo or Jaeger export them, or a "
                                      "table of calls with columns such "
                                      "as time,trace_id,model,input_tokens,output_tokens. "
                                      "`outcomes` takes saved metrics after --metrics.",
                                      [](Field /*field*/) { return true; });
  return shape;
}

const Shape& results() {
  static const Shape shape = shape_of(Field::verified,
                                      "The columns are trace_id,outcome,verified, or for batch "
                                      "work workload,time,outcome,verified.",
                                      [](Field field) {
                                        return field == Field::trace || field == Field::outcome ||
                                               field == Field::start || field == Field::workload ||
                                               field == Field::name_space;
                                      });
  return shape;
}

// Turns a table's rows into attributes.
class Cells {
 public:
  explicit Cells(const Shape& shape) : shape_(shape) {}

  Result<Fields> of(const tables::Row& row) {
    attributes_.clear();
    numbers_.clear();
    for (std::size_t column = 0; column < shape_.terms.size(); ++column) {
      if (!row.has(column) || row.text(column).empty()) continue;
      attributes_.push_back({shape_.terms[column].key, TRY(text_of(row, column))});
    }
    return Fields(attributes_);
  }

  [[nodiscard]] bool has(const tables::Row& row, Field field) const {
    for (std::size_t column = 0; column < shape_.terms.size(); ++column) {
      if (row.has(column) && shape_.terms[column].field() == field) return true;
    }
    return false;
  }

  // Of the last row: whether it has nothing but figures and a word such as "Total".
  [[nodiscard]] bool is_total() const {
    std::string_view label;
    for (const otlp::Attribute& cell : attributes_) {
      const Field field = Term{.key = cell.key}.field();
      if (is_count(field) || field == Field::milliseconds || field == Field::verified) continue;
      if (!label.empty()) return false;
      label = cell.value;
    }
    return tables::says_total(label);
  }

 private:
  // Numbers lose the marks that a spreadsheet gave them.
  Result<std::string_view> text_of(const tables::Row& row, std::size_t column) {
    const std::string_view text = row.text(column);
    const Field field = shape_.terms[column].field();
    if (!is_count(field) && field != Field::milliseconds) return text;
    if (text.find_first_not_of("0123456789") == std::string_view::npos) return text;
    if (field == Field::milliseconds) return keep(TRY(row.number(column)));
    const tables::Quantity count = TRY(row.whole_quantity(column));
    if (!count.unit.empty() && !equal_ignoring_case(count.unit, "tokens")) {
      return row.refuse(column, "this is not a count of single tokens",
                        "Write the number in full.");
    }
    return keep(count.value);
  }
  std::string_view keep(double number) { return numbers_.emplace_back(fmt::format("{}", number)); }

  const Shape& shape_;
  std::vector<otlp::Attribute> attributes_;
  std::deque<std::string> numbers_;
};

Result<void> record_table(const Input& input, Recorder& recorder, Notices& notices) {
  const bool of_results =
      input.expecting == Expecting::results ||
      (!tables::has_header(input.head, calls().layout) && !input.head.contains("tokens") &&
       tables::has_header(input.head, results().layout));
  const Shape& shape = of_results ? results() : calls();
  Cells cells(shape);
  bool first = true;
  Result<void> read = tables::read_table(
      input.bytes, input.place, shape.layout, [&](const tables::Row& row) -> Result<void> {
        if (std::exchange(first, false) && of_results && !cells.has(row, Field::outcome)) {
          notices.add(Notice::no_outcome_column, [&] {
            return input.place + ": there is no column outcome, so it joins no retries.";
          });
        }
        const Fields fields = TRY(cells.of(row));
        if (cells.is_total()) {
          notices.add(Notice::total_row, [&] {
            return fmt::format("{}:{}: this row is taken for a total, and left out.", input.place,
                               row.line());
          });
          return {};
        }
        const auto line = static_cast<std::uint32_t>(row.line());
        return of_results ? recorder.add_result(fields, line) : recorder.add_call(fields, line);
      });
  // The table reader would list every name of every column.
  if (!read && read.error().hint.starts_with("The columns that are read")) {
    read.error().hint = shape.hint;
  }
  return read;
}

}  // namespace

Result<void> record(const Input& input, const Calendar& calendar, Recording& recording) {
  using otlp::Encoding;
  const Encoding encoding = otlp::encoding_of(input.head);
  const bool binary = encoding == Encoding::protobuf || encoding == Encoding::framed_protobuf;
  Recorder recorder(
      recording, {input.place, binary ? Source::Counts::records : Source::Counts::lines}, calendar);
  const auto sink = [&](const otlp::Batch& batch) { return recorder.add(batch); };
  if (binary) return otlp::read_protobuf(input.bytes, encoding, input.place, vocabulary(), sink);
  if (encoding == Encoding::json)
    return otlp::read_json(input.bytes, input.place, vocabulary(), sink);
  return record_table(input, recorder, recording.notices);
}

bool is_recordable(std::string_view head) {
  const auto has_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks, [&](std::string_view mark) { return head.contains(mark); });
  };
  switch (otlp::encoding_of(head)) {
    case otlp::Encoding::json:
      return !has_any({R"("resultType")", R"("__name__")"}) &&
             has_any({"resourceSpans", "resourceLogs", "resource_spans", "resource_logs", "batches",
                      "traceID", "traceId", "trace_id", "tokens", "verified"});
    case otlp::Encoding::other:
      return tables::has_header(head, calls().layout) || tables::has_header(head, results().layout);
    default:
      return true;
  }
}

}  // namespace gputally::traces
