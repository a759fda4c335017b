find_package(SQLite3 REQUIRED)

gputally_library(sql USES core LINKS SQLite::SQLite3)
