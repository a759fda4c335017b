find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_library(CCTZ cctz REQUIRED)
# Each shared library costs time at every start, so the archive is linked in.
find_library(SODIUM NAMES libsodium.a sodium REQUIRED)

gputally_library(core LINKS fmt::fmt Threads::Threads ${CCTZ} ${SODIUM})
