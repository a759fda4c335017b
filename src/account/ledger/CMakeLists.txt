find_library(ZSTD zstd REQUIRED)

gputally_library(ledger USES core sql otlp records traces LINKS ${ZSTD})
