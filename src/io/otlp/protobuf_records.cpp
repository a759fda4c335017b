#include "io/otlp/protobuf_records.h"

#include <fmt/core.h>

#include <protozero/pbf_reader.hpp>
#include <vector>

// The field numbers are those of opentelemetry-proto.
namespace gputally::otlp {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using Attributes = std::vector<Attribute>;

constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}
constexpr std::uint32_t varint_field(std::uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::varint);
}
constexpr std::uint32_t fixed64_field(std::uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::fixed64);
}

std::string_view text_of(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

std::int64_t time_of(pbf_reader& message) {
  const std::uint64_t time = message.get_fixed64();
  if (time > INT64_MAX / 2) throw protozero::exception();
  return static_cast<std::int64_t>(time);
}

Id id_of(pbf_reader& message, std::size_t size) {
  const std::string_view bytes = text_of(message);
  if (!bytes.empty() && bytes.size() != size) throw protozero::invalid_length_exception();
  return id_of_bytes(bytes);
}

class Records {
 public:
  Records(const Vocabulary& vocabulary, Batch& batch) : vocabulary_(vocabulary), batch_(batch) {}

  void read_pairs(pbf_reader list) {
    while (list.next(1, pbf_wire_type::length_delimited)) {
      read_pair(list.get_message(), batch_.attributes);
    }
  }

  void read_span(pbf_reader span, Entry& entry) {
    constexpr int kError = 2;
    while (span.next()) {
      switch (span.tag_and_type()) {
        case bytes_field(1):
          entry.trace = id_of(span, 16);
          break;
        case bytes_field(2):
          entry.span = id_of(span, 8).low;
          break;
        case bytes_field(4):
          entry.parent = id_of(span, 8).low;
          break;
        case bytes_field(5):
          entry.name = text_of(span);
          break;
        case fixed64_field(7):
          entry.start = time_of(span);
          break;
        case fixed64_field(8):
          entry.end = time_of(span);
          break;
        case bytes_field(9):
          read_pair(span.get_message(), batch_.attributes);
          break;
        case bytes_field(11):
          read_event(span.get_message());
          break;
        case bytes_field(15): {
          pbf_reader status = span.get_message();
          entry.failed = status.next(3, pbf_wire_type::varint) && status.get_enum() == kError;
          break;
        }
        default:
          span.skip();
      }
    }
  }

  void read_log(pbf_reader log, Entry& entry) {
    std::int64_t observed = 0;
    while (log.next()) {
      switch (log.tag_and_type()) {
        case fixed64_field(1):
          entry.start = time_of(log);
          break;
        case fixed64_field(11):
          observed = time_of(log);
          break;
        case bytes_field(6):
          read_pair(log.get_message(), batch_.attributes);
          break;
        case bytes_field(9):
          entry.trace = id_of(log, 16);
          break;
        case bytes_field(5): {
          pbf_reader body = log.get_message();
          if (body.next(6, pbf_wire_type::length_delimited)) read_pairs(body.get_message());
          break;
        }
        default:
          log.skip();
      }
    }
    if (entry.start == 0) entry.start = observed;
  }

 private:
  std::string_view any_value(pbf_reader value) {
    if (!value.next()) return {};
    switch (value.tag_and_type()) {
      case bytes_field(1):
        return text_of(value);
      case varint_field(2):
        return value.get_uint64() != 0 ? "true" : "false";
      case varint_field(3):
        return batch_.texts.emplace_back(std::to_string(value.get_int64()));
      case fixed64_field(4):
        return batch_.texts.emplace_back(fmt::format("{}", value.get_double()));
      default:
        return kCompound;
    }
  }

  void read_pair(pbf_reader pair, Attributes& into) {
    Key key = kUnwanted;
    pbf_reader value;
    while (pair.next()) {
      switch (pair.tag_and_type()) {
        case bytes_field(1):
          key = vocabulary_.find(text_of(pair));
          break;
        case bytes_field(2):
          value = pair.get_message();
          break;
        default:
          pair.skip();
      }
    }
    if (key == kUnwanted) return;
    const std::string_view text = any_value(value);
    if (!text.empty()) into.push_back({key, text});
  }

  void read_event(pbf_reader event) {
    std::int64_t time = 0;
    while (event.next()) {
      switch (event.tag_and_type()) {
        case fixed64_field(1):
          time = time_of(event);
          break;
        case bytes_field(3):
          read_pair(event.get_message(), batch_.event_attributes);
          break;
        default:
          event.skip();
      }
    }
    batch_.add_event(time);
  }

  const Vocabulary& vocabulary_;
  Batch& batch_;
};

}  // namespace

bool add_message(Entry::Kind kind, std::string_view message, std::uint32_t number,
                 const Vocabulary& vocabulary, Batch& batch) try {
  const pbf_reader fields(message.data(), message.size());
  Records records(vocabulary, batch);
  Entry entry{.kind = kind, .line = number};
  // The first field is a scope's name and a span's trace, but a log record's time.
  pbf_reader first = fields;
  const bool first_is_bytes = first.next(1, pbf_wire_type::length_delimited);
  if (kind == Entry::Kind::resource) {
    records.read_pairs(fields);
  } else if (kind == Entry::Kind::scope) {
    if (first_is_bytes) entry.name = text_of(first);
  } else if (first_is_bytes) {
    records.read_span(fields, entry);
  } else {
    entry.kind = Entry::Kind::log;
    records.read_log(fields, entry);
  }
  batch.add(entry);
  return true;
} catch (const protozero::exception&) {
  return false;
}

}  // namespace gputally::otlp
