#include "base/core/money.h"

#include <gmock/gmock.h>

#include "base/core/spelling.h"

namespace gputally {
namespace {

TEST(Currency, KnowsItsMinorUnit) {
  EXPECT_EQ(parse_currency("eur")->code, "EUR");
  EXPECT_EQ(parse_currency("EUR")->minor_digits, 2);
  EXPECT_EQ(parse_currency("JPY")->minor_digits, 0);
  EXPECT_EQ(parse_currency("KWD")->minor_digits, 3);
  for (const char* code : {"", "$", "UDS", "D E", "EURO"}) {
    EXPECT_FALSE(parse_currency(code)) << code;
  }
}

TEST(ToDecimal, RoundsHalfUp) {
  EXPECT_EQ(to_decimal({1'005'000'000}, 2), "1.01");
  EXPECT_EQ(to_decimal({1'004'999'999}, 2), "1.00");
  EXPECT_EQ(to_decimal({2'500'000'000}, 0), "3");
  EXPECT_EQ(to_decimal({7}, 9), "0.000000007");
  EXPECT_EQ(to_decimal({-1'005'000'000}, 2), "-1.01");
  EXPECT_EQ(to_decimal({-1}, 2), "0.00");
  EXPECT_EQ(to_decimal({__int128{1} << 100}, 2), "1267650600228229401496.70");
}

TEST(ParseAmount, ReadsWhatPeopleType) {
  struct Case {
    const char* text;
    const char* want;
  };
  const Case cases[] = {
      {"4", "4.00 USD"},
      {" $4.00 ", "4.00 USD"},
      {"4,00", "4.00 USD"},
      {"+4.", "4.00 USD"},
      {".5 usd", "0.50 USD"},
      {"0,526", "0.526 USD"},
      {"1.006", "1.006 USD"},
      {"USD 1,234.50", "1234.50 USD"},
      {"1.234,50", "1234.50 USD"},
      {"1\u00a0234,5", "1234.50 USD"},
      {"1'234.5", "1234.50 USD"},
      {"1,000,000", "1000000.00 USD"},
      {"12,34,567", "1234567.00 USD"},
      {"999999999999.999999999", "999999999999.999999999 USD"},
  };
  for (const Case& c : cases) {
    const Result<Money> amount = parse_amount(c.text, {});
    ASSERT_TRUE(amount) << amount.error().message;
    EXPECT_EQ(format_price(*amount, {}), c.want) << c.text;
  }
}

TEST(ParseAmount, NamesWhatIsWrong) {
  struct Case {
    const char* text;
    const char* cause;
  };
  const Case cases[] = {
      {"1,000", "could be 1.000 or 1000"},
      {"-4", "is negative"},
      {"(4.00)", "is negative"},
      {"", "is not an amount"},
      {".nan", "is not an amount"},
      {"inf", "is not an amount"},
      {"1e99", "is not an amount"},
      {"4.0.0", "is not an amount"},
      {"4 5", "is not an amount"},
      {"4k", "is not an amount in USD"},
      {"€4", "is not an amount in USD"},
      {"1000000000000", "is too large"},
      {"0.0000000001", "has more than 9 decimals"},
  };
  for (const Case& c : cases) {
    const Result<Money> amount = parse_amount(c.text, {});
    ASSERT_FALSE(amount) << c.text;
    EXPECT_THAT(amount.error().message, testing::HasSubstr(c.cause)) << c.text;
  }
}

TEST(Spelling, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> names = {"prices", "teams", "ranker-7d9f-x2"};
  EXPECT_EQ(nearest_name("Pirces", names), "prices");
  EXPECT_EQ(nearest_name("ranker", names), "ranker-7d9f-x2");
  EXPECT_EQ(nearest_name("colour", names), std::nullopt);
  EXPECT_EQ(list_names(names), "prices, teams and ranker-7d9f-x2");
  EXPECT_EQ(list_names(names, 1), "prices and 2 more");
}

}  // namespace
}  // namespace gputally
