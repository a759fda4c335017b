#include "optimise/waste/analyst.h"

#include <fmt/core.h>

#include "base/core/gpu_catalogue.h"
#include "optimise/waste/fleet_plan.h"

namespace gputally::waste {
namespace {

// On the whole cards that workloads hold at the end.
std::optional<double> stranded_bytes(const std::vector<Subject>& subjects, const Plan& plan) {
  std::set<const Subject*> unneeded;
  for (const Move& move : plan.moves) {
    if (move.pods == 0) unneeded.insert(move.members.begin(), move.members.end());
  }
  std::optional<double> stranded;
  for (const Subject& subject : subjects) {
    if (subject.pool == nullptr || subject.exempt) continue;
    const std::optional<double> card = model_memory(subject.pool->second);
    const auto needed = unneeded.contains(&subject) ? 0 : subject.needed_bytes(0);
    if (card && needed)
      stranded = stranded.value_or(0) + subject.cards * std::max(0.0, *card - *needed);
  }
  return stranded;
}

void say_what_to_supply(const std::vector<Subject>& subjects, std::vector<std::string>& warnings) {
  std::vector<const Subject*> undescribed;
  for (const Subject& subject : subjects) {
    const bool serves =
        subject.log->engine != Engine::unknown && subject.pods > 0 && !subject.exempt;
    if (serves && (subject.base.empty() || !subject.weight_bytes || !subject.capacity)) {
      undescribed.push_back(&subject);
    }
  }
  if (undescribed.empty()) return;
  warnings.push_back(fmt::format(
      "The base, weights or capacity of {} is not known, so pools and smaller cards may be missed. "
      "Add them to the config, as in models: [{{workload: {}, base: NAME, weights: 16GB, capacity: "
      "10}}].",
      counted(std::ssize(undescribed), "served model"), undescribed.front()->name()));
}

// Cards that can go come before time that was lost.
void rank(std::vector<Finding>& findings) {
  const bool priced =
      std::ranges::all_of(findings, [](const Finding& one) { return one.cost.has_value(); });
  std::ranges::stable_sort(findings, std::greater{}, [&](const Finding& one) {
    const bool lost = one.kind == Kind::idle || one.kind == Kind::free || one.kind == Kind::stalled;
    return std::tuple(one.gpus_freed, lost, priced ? one.cost->approximate() : one.gpu_hours);
  });
}

void add_up(Report& report) {
  Total& total = report.total;
  for (const Finding& finding : report.findings) {
    total.gpus_freed += finding.gpus_freed;
    total.idle_gpu_hours += finding.idle_gpu_hours;
    if (!finding.idle_cost) total.idle_cost.reset();
    if (total.idle_cost) total.idle_cost->nanos += finding.idle_cost->nanos;
  }
  if (!total.cash_saved_per_month) return;
  total.cash_saved_per_month = billing::rounded(
      total.cash_saved_per_month->nanos * billing::kFinePerNano, report.scope.currency);
}

}  // namespace

struct Analyst::State {
  Request request;
  billing::Tariff tariff;
  std::vector<KnownModel> models;
  Observer observer{request, tariff};
};

Analyst::Analyst(std::unique_ptr<State> state) : state_(std::move(state)) {}
Analyst::Analyst(Analyst&& other) noexcept = default;
Analyst& Analyst::operator=(Analyst&& other) noexcept = default;
Analyst::~Analyst() = default;

Result<Analyst> Analyst::create(Request request, billing::Tariff tariff) {
  std::vector<KnownModel> models;
  for (const config::Model& model : request.models) {
    KnownModel& known = models.emplace_back(model);
    if (model.config_json.empty()) continue;
    const Result<sizing::ModelShape> shape = sizing::read_model_shape(model.config_json);
    if (!shape) return std::unexpected(shape.error().at(model.place));
    known.shape = *shape;
  }
  return Analyst(std::make_unique<State>(std::move(request), std::move(tariff), std::move(models)));
}

void Analyst::add(const records::Period& period) {
  state_->observer.add(period);
  if (const auto& hook = state_->request.hooks.period) hook(period);
}

Result<Report> Analyst::finish(billing::Scope scope) {
  Report report{.scope = std::move(scope), .settings = state_->request.settings};
  const Observations& seen = state_->observer.finish();
  const Hooks& hooks = state_->request.hooks;
  std::vector<Subject> subjects = subjects_of(seen, state_->models, report.scope.warnings);
  if (hooks.subjects) TRY(hooks.subjects(subjects));
  say_what_to_supply(subjects, report.scope.warnings);

  Plan plan{report.settings, report.scope};
  for (const Subject& subject : subjects) {
    if (subject.exempt) {
      plan.exempt.insert(subject.log);
      report.exempt.push_back(subject.log->workload);
      continue;
    }
    find_idle(subject, plan);
    find_stalled(subject, plan);
    find_hollow(subject, plan);
  }
  find_spare_replicas(subjects, plan);
  TRY(find_oversized(subjects, plan));
  find_charges(seen, plan);
  if (hooks.planned) hooks.planned(seen, subjects, plan);

  report.total.stranded_bytes = stranded_bytes(subjects, plan);
  report.total.kilowatt_hours_saved_per_month = 0;
  if (!state_->tariff.prices.empty())
    report.total.idle_cost = report.total.cash_saved_per_month = Money{};
  for (const auto& [name, pool] : seen.pools) {
    TRY(plan_pool(name, seen, report.settings.time_limit / (2 * std::ssize(seen.pools)), plan,
                  report));
  }
  report.findings = std::move(plan.findings);
  report.replays = std::move(plan.replays);
  rank(report.findings);
  add_up(report);
  return report;
}

}  // namespace gputally::waste
