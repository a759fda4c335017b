#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "account/traces/recording.h"

// Which outcome a trace was an attempt at, and whether it was verified.
namespace gputally::traces {

enum class Verdict : std::uint8_t { verified, rejected, pending, unreadable };

// TRUE, yes, 1, pass and their opposites, as people and spreadsheets write them.
Verdict verdict_in(std::string_view cell);

// The conventions define no passing score, and a score of 1 for toxicity is no success. So a label
// must say pass or fail, unless the evaluation's name shows that yes and 1 are good.
std::optional<bool> verdict_of_evaluation(const Fields& fields);

// Whether `later`, which arrived after a claim of its own kind, replaces it.
bool supersedes(const Claim& later, const Claim& earlier);

// Moves each evaluation that names a reply to the trace that has the reply.
void follow_responses(Recording& recording);

struct Settled {
  std::string_view outcome;  // In the recording's claims.
  std::optional<bool> verified;
};

// What stands of one trace's claims, which are indexes into the recording's.
Settled settle_result(std::span<const std::uint32_t> claims, const Recording& recording,
                      Notices& notices);

// By time. A later result of a workload's outcome corrects the one before it, unless that was
// rejected at an earlier time: then it is a retry, and both stand.
std::vector<BatchResult> corrected(std::vector<BatchResult> results);

}  // namespace gputally::traces
