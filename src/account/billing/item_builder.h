#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "account/billing/bill_builder.h"
#include "account/billing/grouping.h"
#include "account/billing/items.h"
#include "account/billing/line_router.h"

namespace gputally::billing {

// What a bill and its items are both assessed by.
Assessment assessment_for(const BillRequest& request, const Grouping& grouping);

// How far items go below the rows: to a workload on a node, or on to each pod and card.
enum class Grain : std::uint8_t { workload, pod };

struct Items {
  std::vector<std::string> fields;  // Those of the bill, and then the finer ones.
  std::vector<Item> items;          // Those of one row sum exactly to its cost in the bill.
};

// Itemises a whole fleet's bill, from the periods that its BillBuilder is given.
class ItemBuilder {
 public:
  // `rows` is the bill's own grouping.
  ItemBuilder(const BillRequest& request, const Grouping& rows, Grain grain, Tariff tariff);

  Result<void> add(const records::Period& period);
  Result<Items> finish();

 private:
  struct Route {
    Tally* item = nullptr;
    Charge* charge = nullptr;
  };

  std::size_t row_fields_;
  Grouping grouping_;
  Assessor assessor_;
  LineRouter<Route> router_;
  std::map<RowKey, Tally> tallies_;
};

}  // namespace gputally::billing
