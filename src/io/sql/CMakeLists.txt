find_package(SQLite3 REQUIRED)
# Only the headers: postgres_library.cpp loads libpq when it is first needed.
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql pgsql REQUIRED)

gputally_library(sql USES core LINKS SQLite::SQLite3 ${CMAKE_DL_LIBS})
target_include_directories(gputally_sql SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIR})
