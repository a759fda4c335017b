#include "optimise/adapters/behaviour.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/render/numbers.h"

namespace gputally::adapters {
namespace {

// A token that is not listed is at most as likely as the last that is, so this drift is a least.
double log_probability_in(const Step& step, const Step& wanted) {
  if (step.token == wanted.token) return step.log_probability;
  const auto listed = step.alternatives.find(wanted.token);
  if (listed != step.alternatives.end()) return listed->second;
  double lowest = std::min(step.log_probability, wanted.log_probability);
  for (const auto& [token, log_probability] : step.alternatives) {
    lowest = std::min(lowest, log_probability);
  }
  return lowest;
}

bool meets(const Score& score, const Thresholds& thresholds) {
  return score.agreement >= thresholds.least_agreement && score.drift <= thresholds.most_drift;
}

}  // namespace

Score score(const std::vector<Reply>& reference, const std::vector<Reply>& replies) {
  Score result;
  std::size_t measured = 0;
  for (std::size_t index = 0; index < reference.size(); ++index) {
    const Reply& wanted = reference[index];
    const Reply& reply = replies[index];
    const auto parting = std::ranges::mismatch(wanted, reply, {}, &Step::token, &Step::token);
    const auto agreed = static_cast<std::size_t>(parting.in1 - wanted.begin());
    // Ending sooner is a different choice too, though it has no probability to compare.
    const bool same = agreed == wanted.size() && agreed == reply.size();
    result.tokens += same ? agreed : agreed + 1;
    result.same_replies += same ? 1 : 0;
    for (std::size_t at = 0; at < std::min({agreed + 1, wanted.size(), reply.size()}); ++at) {
      result.drift +=
          std::abs(wanted[at].log_probability - log_probability_in(reply[at], wanted[at]));
      ++measured;
    }
  }
  if (result.tokens > 0) {
    const std::size_t partings = reference.size() - result.same_replies;
    result.agreement = 1 - static_cast<double>(partings) / static_cast<double>(result.tokens);
  }
  if (measured > 0) result.drift /= static_cast<double>(measured);
  return result;
}

std::vector<std::string> faults_of(const Score& adapter, const Score& base,
                                   const Thresholds& thresholds) {
  std::vector<std::string> faults;
  if (adapter.agreement < thresholds.least_agreement) {
    faults.push_back(fmt::format("The adapter agrees with the fine-tune on {} of tokens, under {}.",
                                 render::percent(adapter.agreement, 1),
                                 render::percent(thresholds.least_agreement, 1)));
  }
  if (adapter.drift > thresholds.most_drift) {
    faults.push_back(fmt::format("The adapter's log-probabilities drift by {:.3f}, over {}.",
                                 adapter.drift, thresholds.most_drift));
  }
  if (meets(base, thresholds)) {
    faults.emplace_back(
        "The bare base meets the thresholds, so these prompts cannot tell it from the fine-tune. "
        "Give --prompts from the fine-tune's own task, or lower --max-drift.");
  } else if (2 * adapter.drift > base.drift) {
    faults.emplace_back(
        "The adapter does not halve the bare base's drift. The engine may have loaded it and not "
        "applied it: check its tensors' names with `gputally adapter inspect --candidate`.");
  }
  return faults;
}

std::vector<std::string> usual_prompts() {
  return {"Explain in two sentences why the sky is blue.",
          "Write a short email that moves a meeting to Friday.",
          "What is 17 times 23? Show the steps.",
          "Write a Python function that reverses a string.",
          "Translate into French: the train leaves at noon.",
          "My order arrived broken. What should I do?",
          "List three ways to sleep better.",
          "Summarise: the council met on Monday and voted to repair the bridge.",
          "Is this review positive or negative? The soup was cold and the waiter rude.",
          "Write an SQL query that counts orders by country.",
          "Tell a very short story about a lighthouse.",
          "Who are you, and what can you help with?"};
}

}  // namespace gputally::adapters
