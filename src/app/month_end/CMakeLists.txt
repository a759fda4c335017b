gputally_library(month_end USES core render sql ledger billing chargeback waste queries)
gputally_embed(month_end)
set_source_files_properties(close.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTALLY_VERSION="${PROJECT_VERSION}")
