#pragma once

#include "app/terminal/flags.h"

namespace gputally::cli {

void add_demo(Command program);
void add_doctor(Command program);
void add_report(Command program);
void add_explain(Command program);
void add_waste(Command program);
void add_collect(Command program);
void add_ledger(Command program);
void add_pack(Command program);
void add_plan(Command program);
void add_outcomes(Command program);
void add_capacity(Command program);
void add_audit(Command program);
void add_loadtest(Command program);
void add_adapter(Command program);

}  // namespace gputally::cli
