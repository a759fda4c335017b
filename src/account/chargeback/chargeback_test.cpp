#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "account/billing/item_builder.h"
#include "account/billing/test_usage.h"
#include "account/chargeback/adjust.h"
#include "account/chargeback/codec.h"
#include "account/chargeback/spread.h"
#include "account/chargeback/statement.h"

namespace gputally::chargeback {
namespace {

using billing::test::must;
using billing::test::Use;
using Dice = std::mt19937;

constexpr std::int64_t kCent = 10'000'000;

int roll(Dice& dice, int least, int most) {
  return std::uniform_int_distribution(least, most)(dice);
}

std::vector<Use> random_fleet(Dice& dice) {
  std::vector<Use> uses(roll(dice, 1, 30));
  for (Use& use : uses) {
    const int holder = roll(dice, 0, 4);
    const int node = roll(dice, 0, 3);
    use.name_space = holder == 0 ? "" : fmt::format("team{}", holder);
    use.pod = fmt::format("p{}", roll(dice, 0, 3));
    use.node.name = fmt::format("n{}", node);
    use.node.labels = {{"pool", fmt::format("pool{}", node % 3)}};
    use.share = records::kWholeCard / roll(dice, 1, 7);
  }
  return uses;
}

billing::Tariff random_tariff(Dice& dice) {
  return billing::test::tariff(fmt::format(
      "prices: 0.{:04}\npools: {{label: pool, dedicated: {{pool0: team1}}}}", roll(dice, 0, 9999)));
}

Invoice random_invoice(Dice& dice) {
  Invoice invoice;
  for (const char* pool : {"", "gone", "pool0", "pool1"}) {
    invoice.lines.push_back({pool, {__int128{roll(dice, -5000, 20'000)} * kCent}});
  }
  invoice.lines.erase(invoice.lines.begin() + roll(dice, 0, 3));
  return invoice;
}

billing::BillRequest request() {
  return {.window = billing::test::hours(2), .by = {"team"}};
}

Sheet sheet_of(const std::vector<Use>& uses, const billing::Tariff& tariff, billing::Grain grain) {
  billing::ItemBuilder builder(request(), must(billing::Grouping::parse({"team"}, "pool")), grain,
                               tariff);
  for (const records::Period& period : billing::test::periods(uses, {request().window})) {
    must(builder.add(period));
  }
  billing::Items items = must(builder.finish());
  Sheet sheet{.fields = items.fields};
  for (billing::Item& item : items.items) {
    sheet.entries.push_back({std::move(item)});
  }
  return sheet;
}

Sheet charged(Sheet sheet, const Invoice& invoice, const billing::Tariff& tariff, int seed) {
  std::vector<std::string> warnings;
  reconcile(sheet, invoice, {{.effective_price = seed % 2 == 0}, {}, "pool"}, warnings);
  if (seed % 3 != 0) spread(sheet, tariff, warnings);
  return sheet;
}

// By kind and team, whatever month an entry is booked in.
std::map<std::string, std::string> totals_of(const Sheet& sheet) {
  std::map<std::string, Entry> sums;
  for (const Entry& entry : sheet.entries) {
    sums[fmt::format("{} {}", entry.line_name(), sheet.value(entry, "team"))].add(entry);
  }
  std::map<std::string, std::string> totals;
  for (const auto& [name, sum] : sums) {
    if (sum.total() != Money{}) totals[name] = to_decimal(*sum.total(), 9);
  }
  return totals;
}

TEST(Items, SumToTheRowsOfTheBill) {
  for (int seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    const std::vector<Use> uses = random_fleet(dice);
    const billing::Tariff tariff = random_tariff(dice);
    std::map<std::string, std::string> rows;
    for (const billing::Row& row : billing::test::bill_of(uses, request(), tariff).rows) {
      if (row.figures.cost == Money{}) continue;
      rows[fmt::format("{} {}", name_of(row.kind), row.key[0].value_or(""))] =
          to_decimal(*row.figures.cost, 9);
    }
    EXPECT_EQ(totals_of(sheet_of(uses, tariff, billing::Grain::pod)), rows) << seed;
  }
}

TEST(Sheet, AndItsStatementsSumToTheInvoiceAtEitherGrain) {
  for (int seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const std::vector<Use> uses = random_fleet(dice);
    const billing::Tariff tariff = random_tariff(dice);
    const Invoice invoice = random_invoice(dice);
    Account account;
    account.sheet = charged(sheet_of(uses, tariff, billing::Grain::pod), invoice, tariff, seed);
    const Sheet coarse =
        charged(sheet_of(uses, tariff, billing::Grain::workload), invoice, tariff, seed);
    EXPECT_EQ(totals_of(account.sheet), totals_of(coarse)) << seed;

    const Sheet before = charged(sheet_of(random_fleet(dice), tariff, billing::Grain::pod),
                                 random_invoice(dice), tariff, seed);
    account.previous = {.sheet = grouped(before, statement_fields())};
    Money left;
    for (const InvoiceLine& line : invoice.lines) {
      left.nanos += line.amount.nanos;
    }
    EXPECT_TRUE(account.sheet.total() == left) << seed;
    for (const Statement& statement : statements_of(account)) {
      const Money total = *statement.total.total();
      left.nanos -= total.nanos;
      EXPECT_TRUE(statement.before->nanos + statement.drivers->sum().nanos == total.nanos) << seed;
    }
    EXPECT_TRUE(left == Money{}) << seed;
  }
}

TEST(Adjustments, TakeAStoredMonthToTheFreshOneAndThenStop) {
  for (int seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    const auto month = [&] {
      const billing::Tariff tariff = random_tariff(dice);
      const Sheet sheet = sheet_of(random_fleet(dice), tariff, billing::Grain::pod);
      return charged(sheet, random_invoice(dice), tariff, seed);
    };
    Account account{.sheet = month(), .closure = Closure{}};
    for (int close = 0; close < 3; ++close) {
      const Sheet fresh = month();
      for (const Entry& entry : adjustments({"2026-10", account.sheet, fresh})) {
        account.sheet.entries.push_back(entry);
      }
      account = decode_account(encode(account)).value();
      EXPECT_EQ(totals_of(account.sheet), totals_of(fresh)) << seed;
      EXPECT_TRUE(adjustments({"2026-10", account.sheet, fresh}).empty()) << seed;
    }
  }
}

Result<InvoiceFile> read(const std::string& text) {
  const std::string path = fmt::format("{}invoice-{}.csv", testing::TempDir(), getpid());
  std::ofstream(path) << text;
  Result<InvoiceFile> file = read_invoice(path, {.provider_ids = {"aws:///zone/i-1"}});
  std::filesystem::remove(path);
  return file;
}

TEST(FocusInvoice, ReadsCostsAsProgramsAndSpreadsheetsWriteThem) {
  const std::pair<const char*, const char*> cases[] = {{"12", "12.000000000"},
                                                       {"-.5", "-0.500000000"},
                                                       {"1.5E-7", "0.000000150"},
                                                       {"2e+3", "2000.000000000"},
                                                       {"1e-300", "0.000000000"},
                                                       {"0e999999", "0.000000000"},
                                                       {"0.1234567894999999999999", "0.123456789"},
                                                       {"\"($1,200.50)\"", "-1200.500000000"},
                                                       {"1e30", "refused"},
                                                       {"NaN", "refused"}};
  for (const auto& [cell, want] : cases) {
    const auto file =
        read(fmt::format("ChargePeriodStart,ResourceId,EffectiveCost\n2026-10-05,i-1,{}\n", cell));
    EXPECT_EQ(file ? to_decimal(file->months.at("2026-10").lines.at(0).amount, 9) : "refused", want)
        << cell;
  }
}

TEST(Invoice, IsReadOrRefusedWhateverByteIsWrong) {
  const std::string texts[] = {
      "Title\nmonth;pool;amount (USD)\nOct 2026;a;1.234,56\n2026-10;;(12,00)\nTotal;;1.222,56\n",
      "BillingPeriodStart,ResourceId,EffectiveCost\n2026-10-01T00:00:00Z,a/i-1,-1.25E+2\n"};
  for (const std::string& text : texts) {
    ASSERT_TRUE(read(text));
    for (std::size_t place = 0; place < text.size(); ++place) {
      for (const char byte : std::string_view("9(.\xC3")) {
        std::string broken = text;
        broken[place] = byte;
        const auto file = read(broken);
        EXPECT_TRUE(file ? !file->months.empty() : file.error().kind == Error::Kind::bad_input)
            << broken;
      }
    }
  }
}

}  // namespace
}  // namespace gputally::chargeback
