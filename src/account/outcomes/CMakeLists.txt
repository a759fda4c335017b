gputally_library(outcomes USES core config records opencost traces billing token_prices)
