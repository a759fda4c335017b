#include "app/job_file/job_file.h"

#include <gtest/gtest.h>

#include <random>

namespace gputally::plan {
namespace {

const Instant kNow = from_unix_ms(1'767'603'600'000);  // 2026-01-05T09:00:00Z

TEST(TypedTime, ReadsWhatPeopleType) {
  struct Case {
    std::string_view text;
    std::string_view want;  // Empty where it is refused.
  };
  const Case cases[] = {
      {"12:00", "2026-01-05T12:00:00Z"},
      {"7:05:30", "2026-01-05T07:05:30Z"},
      {"12 AM", "2026-01-05T00:00:00Z"},
      {"12:30\u202fpm", "2026-01-05T12:30:00Z"},
      {"24:00", "2026-01-06T00:00:00Z"},
      {"06:00 +1", "2026-01-06T06:00:00Z"},
      {"Tomorrow 9am", "2026-01-06T09:00:00Z"},
      {"Jan 7, 2026, 5:00 PM", "2026-01-07T17:00:00Z"},
      {"+1,5h", "2026-01-05T10:30:00Z"},
      {"now", "2026-01-05T09:00:00Z"},
      {"midnight", "2026-01-06T00:00:00Z"},
      {"17:00 UTC", "2026-01-05T17:00:00Z"},
      {"tomorrow at 9:00", "2026-01-06T09:00:00Z"},
      {"Mon 8am", "2026-01-05T08:00:00Z"},
      {"Friday at 17:00", "2026-01-09T17:00:00Z"},
      {"sun, 6:00", "2026-01-11T06:00:00Z"},
      {"Wednesday, January 7, 2026 5:00 PM", "2026-01-07T17:00:00Z"},
      {"15-01-2026 17:00", "2026-01-15T17:00:00Z"},
      {"Tue 2026-01-07 17:00", ""},
      {"Friday", ""},
      {"05-01-2026 17:00", ""},
      {"1/15/26 17:00", ""},
      {"17h30", ""},
      {"12", ""},
      {"12:60", ""},
      {"25:00", ""},
      {"13 pm", ""},
      {"12:00+01", ""},
      {"01/05/2026 5 pm", ""},
  };
  for (const Case& c : cases) {
    const Result<TypedTime> read = parse_typed_time(c.text, Calendar(), kNow);
    EXPECT_EQ(read ? rfc3339(read->resolved(kNow, Calendar())) : "", c.want) << c.text;
  }
}

TEST(Runtime, NeedsAUnitOrAClock) {
  for (const std::string_view text :
       {"90m", "1.5h", "1,5 H", "1h 30min", "1:30", "01:30:00", "1h30", "PT1H30M", "0-01:30:00"}) {
    EXPECT_EQ(parse_runtime(text).value_or(Duration()), 90 * kMinute) << text;
  }
  for (const std::string_view text :
       {"90", "0m", "0:00", "-1h", "1,500s", "1:3", ":30", "99y", "1-2", "1h3", "P1M", "P"}) {
    EXPECT_FALSE(parse_runtime(text)) << text;
  }
}

TEST(JobFile, SplitsDependenciesOnlyWhereTheyAreNoName) {
  const std::string_view table =
      "name,gpus,ready,runtime,deadline,after\n"
      "\"load, clean\",1,,1h,+9h,\nb,1,,1h,+9h,\"load, clean\"\nc,1,,1h,+9h,\nd,1,,1h,+9h,C b|b\n";
  const Result<JobFile> file = read_jobs(table, "jobs.csv", {.now = kNow});
  ASSERT_TRUE(file) << file.error().message;
  EXPECT_EQ(file->jobs[1].after, std::vector<std::size_t>{0});
  EXPECT_EQ(file->jobs[3].after, (std::vector<std::size_t>{1, 2}));
}

TEST(JobFile, WarnsOfWhatMayBeMeantOtherwise) {
  const auto warnings_on = [](std::string_view table) {
    return read_jobs(table, "jobs.csv", {.now = kNow}).value().warnings;
  };
  EXPECT_TRUE(warnings_on("\uFEFFname,gpus,ready,runtime,deadline,\na,1,,1h,2d\n").empty());
  const auto warnings =
      warnings_on("name;gpus;ready;runtime;deadline;afterr\na;1;;1h;2026-01-07;b\n");
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_TRUE(warnings[0].contains("without \"afterr\""));
  EXPECT_TRUE(warnings[1].contains("2026-01-07 24:00"));
}

TEST(JobFile, DamagedFilesArePlannedOrRefusedByName) {
  const std::string samples[] = {
      "name,gpus,ready,runtime,deadline,interruptible,model,after\n"
      "a,2,12:00,1.5h,2026-01-05 17:00,yes,H100,\nb,3,1pm,0:30,06:00+1,,,a\nc,2,,4h,+8h,,L4,\n",
      "jobs:\n- {name: a, gpus: 2, ready: 12:00, runtime: 90m, deadline: +4h}\n"
      "- {name: b, gpus: 1, runtime: 1h, deadline: tomorrow 9am, after: [a]}\n"};
  const std::string_view letters = "0123456789:,.+-{}[]\n\" hma";
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    std::string text = samples[round % 2];
    text[random() % text.size()] = letters[random() % letters.size()];
    const Result<JobFile> file = read_jobs(text, "jobs", {.now = kNow});
    const Result<planning::Plan> plan =
        file ? planning::plan({file->jobs, {}, round % 3}) : std::unexpected(file.error());
    if (plan) {
      EXPECT_NE(plan->verdict, planning::Verdict::unknown) << text;
    } else {
      EXPECT_TRUE(plan.error().message.starts_with("jobs")) << plan.error().message;
    }
  }
}

}  // namespace
}  // namespace gputally::plan
