gputally_library(chargeback USES core config tables sql records ledger billing)
