gputally_library(waste USES core config records billing sizing packing)
