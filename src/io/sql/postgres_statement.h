#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/sql/values.h"

// Our statements and values as PostgreSQL takes them, in its binary format.
namespace gputally::sql::postgres {

struct Statement {
  std::string sql;
  std::vector<unsigned> types;  // The OID of each parameter's type,
  std::vector<std::string> values;
};

Statement statement_of(std::string_view sql, std::span<const Value> values);

// These do for all the tuples at once what `sql` does for one, by passing each parameter as an
// array. The query's rows gain a last column, with the number of their tuple from 1.
Statement query_of_each(std::string_view sql, std::span<const Tuple> tuples);
Statement insert_of_each(std::string_view sql, std::span<const Tuple> tuples);

// Cuts a batch into parts that each suit one statement.
std::vector<std::span<const Tuple>> parts_of(const Batch& batch);

// Reads a BIGINT, INTEGER, SMALLINT or BOOLEAN.
std::int64_t integer_in(std::string_view bytes);

}  // namespace gputally::sql::postgres
