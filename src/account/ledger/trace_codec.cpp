#include "account/ledger/trace_codec.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "account/ledger/packing.h"

namespace gputally::ledger {
namespace {

using protozero::pbf_wire_type;
using traces::Name;
using traces::Origin;
using traces::Span;

// Field numbers and the order of these lists are stored: add, never renumber.
enum Field : std::uint8_t { kSpan = 1, kNumbers = 1, kFirstName = 2, kFirstOriginName = 16 };

constexpr Name Origin::* kOriginNames[] = {&Origin::service, &Origin::cluster, &Origin::name_space,
                                           &Origin::workload, &Origin::pod};

template <class AnySpan, class Visit>
void visit_numbers(AnySpan& span, Visit visit) {
  const auto each = [&](auto&... numbers) { (visit(numbers), ...); };
  auto& tokens = span.tokens;
  each(span.id, span.parent, span.response, span.start, span.end, tokens.fresh_input,
       tokens.cache_read, tokens.cache_write, tokens.output, tokens.reasoning, span.instrumentation,
       span.role, span.failed, span.usage_known, span.simulated);
}

void add_span(protozero::pbf_writer message, const Span& span, const traces::Recording& recording) {
  {
    protozero::packed_field_uint64 numbers(message, kNumbers);
    visit_numbers(span,
                  [&](auto number) { numbers.add_element(static_cast<std::uint64_t>(number)); });
  }
  const auto add_names = [&](std::uint32_t field, const auto& owner, const auto& members) {
    for (const auto member : members) {
      if (owner.*member != 0) message.add_string(field, recording.names[owner.*member]);
      ++field;
    }
  };
  add_names(kFirstName, span, traces::kSpanNames);
  add_names(kFirstOriginName, recording.origins[span.origin], kOriginNames);
}

void read_span(protozero::pbf_reader message, Span& span, traces::Recording& recording) {
  Origin origin;
  while (message.next()) {
    if (message.wire_type() != pbf_wire_type::length_delimited) throw protozero::exception();
    const std::size_t field = message.tag();
    if (field == kNumbers) {
      auto numbers = message.get_packed_uint64();
      visit_numbers(span, [&]<class Number>(Number& number) {
        if (numbers.empty()) throw protozero::end_of_buffer_exception();
        number = static_cast<Number>(numbers.front());
        numbers.drop_front();
      });
      continue;
    }
    const protozero::data_view text = message.get_view();
    const Name name = recording.name({text.data(), text.size()});
    if (field - kFirstName < std::size(traces::kSpanNames)) {
      span.*traces::kSpanNames[field - kFirstName] = name;
    } else if (field - kFirstOriginName < std::size(kOriginNames)) {
      origin.*kOriginNames[field - kFirstOriginName] = name;
    }
  }
  span.origin = recording.origin(origin);
}

}  // namespace

std::string encode_spans(std::span<const traces::Tree::Node> nodes,
                         const traces::Recording& recording) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  for (const traces::Tree::Node& node : nodes) {
    add_span({message, kSpan}, *node.span, recording);
  }
  return compress(bytes);
}

bool decode_spans(std::string_view packed, std::uint32_t trace, traces::Place place,
                  traces::Recording& recording) try {
  std::string bytes;
  if (!decompress(packed, bytes)) return false;
  protozero::pbf_reader message(bytes);
  while (message.next(kSpan, pbf_wire_type::length_delimited)) {
    Span span{.place = place, .trace = trace};
    read_span(message.get_message(), span, recording);
    recording.add(span);
  }
  return true;
} catch (const protozero::exception&) {
  return false;
}

}  // namespace gputally::ledger
