#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "account/billing/terms.h"
#include "base/core/error.h"

namespace gputally::billing {

// As a bill names it: "Deployment/chat".
std::string workload_of(const records::Pod& pod);

struct RowKey {
  records::Kind kind = records::Kind::unknown;
  std::vector<std::optional<std::string>> values;
  auto operator<=>(const RowKey&) const = default;
};

// The fields of --by.
class Grouping {
 public:
  // `pool_label` is the node label that names a pool, if the config has one.
  static Result<Grouping> parse(const std::vector<std::string>& by,
                                std::string_view pool_label = {});

  // As Bill::by holds them.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<std::string> labels() const;
  [[nodiscard]] bool daily() const;

  [[nodiscard]] RowKey key_of(const records::Line& line, const Terms& terms,
                              const std::string& day) const;

  enum class Source : std::uint8_t {
    cluster,
    node,
    model,
    gpu,
    team,
    name_space,
    workload,
    pod,
    day,
    pool,
    provider_id,
    label
  };
  struct Field {
    Source source = Source::cluster;
    std::string label;
    std::string label_key;
    bool operator==(const Field&) const = default;
  };

  // Appends a field, unless it is there.
  void add(Source source);

 private:
  [[nodiscard]] std::string value_of(const Field& field, const records::Line& line,
                                     const Terms& terms, const std::string& day) const;

  std::string pool_key_;
  std::vector<Field> fields_;
};

}  // namespace gputally::billing
