#include "app/server/answers.h"

#include <algorithm>
#include <utility>

namespace gputally::server {
namespace {

constexpr std::size_t kMostKept = 1024;

}  // namespace

bool Answers::ask(const std::string& key, std::uint64_t generation, Work work,
                  const listener::Reply& reply) {
  const std::scoped_lock lock(mutex_);
  if (generation > generation_) {
    generation_ = generation;
    kept_.clear();
    kept_bytes_ = 0;
  }
  const auto kept = kept_.find(key);
  if (kept != kept_.end() && Clock::now() - kept->second.made < limits_.kept_time) {
    kept->second.used = Clock::now();
    reply(kept->second.response);
    return true;
  }

  // A job that has started may have read the ledger before a write that this caller knows of.
  const auto found = jobs_.find(key);
  std::shared_ptr<Job> job = found == jobs_.end() ? nullptr : found->second;
  if (!job || (job->started && job->generation < generation)) {
    job = std::make_shared<Job>();
    if (!workers_.submit([this, key, job] { run(key, job); })) return false;
    jobs_[key] = job;
  }
  if (!job->started) {
    job->work = std::move(work);
    job->generation = generation;
  }
  job->replies.push_back(reply);
  return true;
}

void Answers::run(const std::string& key, const std::shared_ptr<Job>& job) {
  std::unique_lock lock(mutex_);
  job->started = true;
  lock.unlock();
  const auto response = std::make_shared<const listener::Response>(job->work());
  lock.lock();
  if (const auto latest = jobs_.find(key); latest != jobs_.end() && latest->second == job) {
    jobs_.erase(latest);
  }
  if (job->generation == generation_ && response->status < 500) keep(key, response);
  for (const listener::Reply& reply : job->replies) {
    reply(response);
  }
}

void Answers::keep(const std::string& key,
                   const std::shared_ptr<const listener::Response>& response) {
  forget(key);
  if (response->body.size() > limits_.kept_bytes) return;
  while (kept_.size() >= kMostKept || kept_bytes_ + response->body.size() > limits_.kept_bytes) {
    const auto last_used = [](const auto& entry) { return entry.second.used; };
    forget(std::ranges::min_element(kept_, {}, last_used)->first);
  }
  kept_[key] = {response, Clock::now(), Clock::now()};
  kept_bytes_ += response->body.size();
}

void Answers::forget(const std::string& key) {
  const auto entry = kept_.extract(key);
  if (entry) kept_bytes_ -= entry.mapped().response->body.size();
}

}  // namespace gputally::server
