#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "app/demo/cluster.h"

namespace gputally::demo {

// Collects the series of one fetch. They hold no samples, only the means to work them out.
class Scraper {
 public:
  // Sets the value at each time. The values start as zeros.
  using Values = std::function<void(std::span<const Instant>, std::span<double>)>;

  Scraper(const Cluster& cluster, const std::vector<prometheus::Selector>& selectors,
          Interval range);

  // The part of the fetch's range in which the cluster was scraped.
  [[nodiscard]] Interval range() const { return range_; }
  [[nodiscard]] bool wants(std::string_view metric) const;

  // Adds a series that its target offers `when`, if it is wanted and a scrape in range sees it.
  // The target is scraped `offset` after the others.
  void add(std::string_view metric, const Labels& labels, const Intervals& when, Values values,
           Duration offset = {});
  void add_constant(std::string_view metric, const Labels& labels, const Intervals& when,
                    double value = 1);

  [[nodiscard]] std::vector<prometheus::SeriesRef> series() && { return std::move(series_); }

 private:
  const Cluster& cluster_;
  Interval range_;
  std::vector<std::string_view> wanted_;
  std::vector<prometheus::SeriesRef> series_;
};

Labels joined(Labels labels, const Labels& more);

// Plays dcgm-exporter on one node.
void report_cards(const Node& node, bool exported_labels, Scraper& scraper);
std::vector<std::string_view> exporter_metrics();

// Plays vLLM in the pods of one node.
void report_engines(const Node& node, Scraper& scraper);
std::vector<std::string_view> engine_metrics();

// Plays kube-state-metrics.
class KubeState {
 public:
  explicit KubeState(Scraper& scraper) : scraper_(scraper) {}

  void report_node(const Node& node);
  // After every node, since the pods of one ReplicaSet or Job may run on several.
  void report_owners();
  void report_namespaces(const std::vector<Namespace>& namespaces);

  static std::vector<std::string_view> metrics();

 private:
  void report_pod(const Pod& pod, const Node& node);
  void note_owner(const Pod& pod);

  Scraper& scraper_;
  std::map<prometheus::SeriesName, std::vector<Interval>> owners_;
};

}  // namespace gputally::demo
