find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_library(CCTZ cctz REQUIRED)

gputally_library(core LINKS fmt::fmt Threads::Threads ${CCTZ})
