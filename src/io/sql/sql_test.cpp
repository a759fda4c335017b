#include <gtest/gtest.h>

#include <limits>

#include "io/sql/location.h"
#include "io/sql/postgres_statement.h"

// The end-to-end tests run the rest against a real server.
namespace gputally::sql {
namespace {

TEST(Location, ShowsNoSecret) {
  struct Case {
    std::string_view name;
    std::string_view given;
    std::string_view want;
  };
  const Case cases[] = {
      {"a path stays whole", "a:b@c?.db", "a:b@c?.db"},
      {"only a scheme", "postgres://", "postgres://"},
      {"no password", "postgres://me@db:5432/gpus", "postgres://me@db:5432/gpus"},
      {"a password", "postgresql://me:s:e?c#@db/gpus", "postgresql://me@db/gpus"},
      {"a parameter", "postgres://db/gpus?pass%77ord=s@c", "postgres://db/gpus"},
      {"several hosts", "postgres://me:s@[::1]:1,b:2/g", "postgres://me@[::1]:1,b:2/g"},
      {"an @ in a password", "postgres://me:s@c@db/gpus", "postgres://..."},
      {"an @ and a ? in one", "postgres://me:s@c?r@db/gpus", "postgres://..."},
      {"a slash in one", "postgres://me:12/s@db/gpus", "postgres://..."},
      {"a password with no host", "postgres://me:secret/gpus", "postgres://..."},
      {"a parameter taken for a user", "postgres://db?password=s@c", "postgres://..."},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(shown(c.given), c.want) << c.name;
  }
}

TEST(Location, IsClearedFromAMessageThatQuotesIt) {
  EXPECT_EQ(without_secrets_of("--x=postgres://a:s@b", "postgres://a:s@b and postgres://a:s@b!"),
            "postgres://a@b and postgres://a@b!");
  EXPECT_EQ(without_secrets_of("postgres://b", "postgres://b"), "postgres://b");
}

TEST(Statement, HasNumberedParameters) {
  EXPECT_EQ(postgres::statement_of("a = ? AND b = ?", {}).sql, "a = $1 AND b = $2");
  EXPECT_EQ(postgres::statement_of("?2 < ?1 OR ?2", {}).sql, "$2 < $1 OR $2");
}

TEST(Statement, KeepsEveryNumber) {
  using Limits = std::numeric_limits<std::int64_t>;
  for (const std::int64_t number : {Limits::min(), -256L, -1L, 0L, 128L, Limits::max()}) {
    const Value values[] = {number};
    EXPECT_EQ(postgres::integer_in(postgres::statement_of("?", values).values.at(0)), number);
  }
  EXPECT_EQ(postgres::integer_in("\xff\xfe"), -2);
}

TEST(Batch, IsCutByCountAndBySize) {
  const auto sizes = [](const Batch& batch) {
    std::vector<std::size_t> all;
    for (const std::span<const Tuple> part : postgres::parts_of(batch)) {
      all.push_back(part.size());
    }
    return all;
  };
  using Sizes = std::vector<std::size_t>;
  EXPECT_EQ(sizes({}), Sizes{});
  EXPECT_EQ(sizes(Batch(5000, Tuple{std::int64_t{1}})), (Sizes{4096, 904}));
  EXPECT_EQ(sizes(Batch(3, Tuple{std::string(3'000'000, 'x')})), (Sizes{2, 1}));
}

}  // namespace
}  // namespace gputally::sql
