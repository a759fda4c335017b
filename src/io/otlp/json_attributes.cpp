#include "io/otlp/json_records.h"

// The parts of JsonRecords that read names and values.
namespace gputally::otlp {
namespace {

constexpr int kDeepestColumn = 3;

}  // namespace

[[gnu::always_inline]] inline void JsonRecords::keep(Key key, JsonText value, Attributes& into) {
  if (key == kUnwanted || value.raw.empty()) return;
  Attribute& kept = into.emplace_back();
  kept.key = key;
  kept.value = value.decoded(batch_.texts);
}

JsonText JsonRecords::plain_value() {
  const char first = json_.peek();
  if (first != '{' && first != '[') return json_.scalar();
  json_.skip();
  return {kCompound};
}

// As in {"intValue": "25"}. Jaeger's values are bare.
JsonText JsonRecords::any_value() {
  if (json_.peek() != '{') return plain_value();
  JsonText value;
  json_.members([&](std::string_view /*type*/) { value = plain_value(); });
  return value;
}

// Most of any export is pairs in just this form. A cursor of its own can stay in registers.
[[gnu::always_inline]] inline bool JsonRecords::read_usual_pair(Attributes& into) {
  JsonCursor json(json_.position());
  json.peek();
  if (!json.take_exactly(R"({"key":)")) return false;
  const Key key = vocabulary_.find(json.string().raw);
  if (!json.take_member(R"("value":)") || !json.take('{')) return false;
  if (!json.take_exactly(R"("stringValue":)") && !json.take_exactly(R"("intValue":)") &&
      !json.take_exactly(R"("boolValue":)") && !json.take_exactly(R"("doubleValue":)")) {
    return false;
  }
  const JsonText value = json.scalar();
  if (!json.take_exactly("}}")) return false;
  json_.catch_up(json);
  keep(key, value, into);
  return true;
}

void JsonRecords::read_pair(Attributes& into) {
  Key key = kUnwanted;
  JsonText value;
  json_.members([&](std::string_view name) {
    if (name == "key") {
      key = vocabulary_.find(text());
    } else if (name == "value") {
      value = any_value();
    } else {
      json_.skip();
    }
  });
  keep(key, value, into);
}

// A list of pairs, or a map as the SDKs' console exporters write it.
void JsonRecords::read_attributes(Attributes& into) {
  if (json_.peek() != '{') {
    return json_.elements([&] {
      if (!read_usual_pair(into)) read_pair(into);
    });
  }
  json_.members([&](std::string_view name) { keep(vocabulary_.find(name), any_value(), into); });
}

void JsonRecords::read_resource() {
  json_.members([&](std::string_view key) {
    if (key == "attributes" || key == "tags") {
      read_attributes(batch_.attributes);
    } else if (key == "serviceName") {
      keep(vocabulary_.find("service.name"), json_.scalar(), batch_.attributes);
    } else {
      json_.skip();
    }
  });
}

// {"usage": {"input_tokens": 5}} is the column usage.input_tokens.
void JsonRecords::read_column(std::string_view key, int depth) {
  const std::size_t outer = path_.size();
  if (json_.peek() == '{' && depth < kDeepestColumn) {
    path_.append(key) += '.';
    json_.members([&](std::string_view inner) { read_column(inner, depth + 1); });
  } else {
    const Key column = vocabulary_.find_column(depth == 0 ? key : path_.append(key));
    keep(column, plain_value(), batch_.attributes);
  }
  path_.resize(outer);
}

bool JsonRecords::row(const IsWrapper& is_wrapper) {
  const JsonCursor start = json_;
  const std::size_t attributes = batch_.attributes.size();
  Entry entry = begin(Entry::Kind::row);
  json_.expect('{', "an object should start here");
  for (bool more = json_.peek() != '}'; more; more = json_.take(',')) {
    const std::string_view key = json_.key();
    if (is_wrapper(key, batch_.attributes.size() == attributes)) {
      json_ = start;
      batch_.attributes.resize(attributes);
      return false;
    }
    const char first = json_.peek();
    if (key == "attributes" && (first == '{' || first == '[')) {
      read_attributes(batch_.attributes);
    } else if (key == "resource" && first == '{') {
      read_resource();
    } else if (key == "events" && first == '[') {
      read_events();
    } else {
      read_column(key, 0);
    }
  }
  json_.expect('}', "a comma or } should come here");
  batch_.add(entry);
  return true;
}

}  // namespace gputally::otlp
