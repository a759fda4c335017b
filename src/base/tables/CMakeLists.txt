find_library(CSV NAMES libcsv.a csv REQUIRED)

gputally_library(tables USES core LINKS ${CSV})
