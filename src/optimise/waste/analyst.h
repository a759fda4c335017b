#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "account/billing/tariff.h"
#include "account/records/usage.h"
#include "base/config/model.h"
#include "optimise/waste/waste.h"

namespace gputally::waste {

// The pod labels that override a guess or stand in for the config, as Kubernetes spells them.
inline constexpr std::string_view kRoleLabel = "gputally.io/role";
inline constexpr std::string_view kExemptLabel = "gputally.io/exempt";
inline constexpr std::string_view kBaseLabel = "gputally.io/base";
inline constexpr std::string_view kWeightsLabel = "gputally.io/weights";
inline constexpr std::string_view kCapacityLabel = "gputally.io/capacity";

// Only of cards that are this busy are SM and tensor activity looked at.
inline constexpr float kVeryBusy = 0.7F;

struct Observations;
struct Plan;
struct Subject;

// For analyses that build on this one. Any of these may be empty.
struct Hooks {
  std::function<void(const records::Period&)> period;
  // Before any finding is made, so it can change what is known of a workload.
  std::function<Result<void>(std::vector<Subject>&)> subjects;
  std::function<void(const Observations&, const std::vector<Subject>&, const Plan&)> planned;
};

struct Request {
  Interval window;
  records::Basis basis = records::Basis::memory;
  Settings settings;
  std::vector<config::Model> models;  // The first that matches a workload describes it.
  Hooks hooks;
};

// Finds waste in a stream of periods that have Detail::minutes.
class Analyst {
 public:
  // Reads the models' config.json files.
  static Result<Analyst> create(Request request, billing::Tariff tariff);

  Analyst(Analyst&& other) noexcept;
  Analyst& operator=(Analyst&& other) noexcept;
  ~Analyst();

  void add(const records::Period& period);
  // `scope` is that of a bill of the same periods. Its warnings gain the analyst's.
  Result<Report> finish(billing::Scope scope);

 private:
  struct State;
  explicit Analyst(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace gputally::waste
