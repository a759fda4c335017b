find_library(ZSTD zstd REQUIRED)

gputally_library(ledger USES core sql records LINKS ${ZSTD})
