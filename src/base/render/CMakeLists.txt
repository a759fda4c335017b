include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
find_library(UTF8PROC utf8proc REQUIRED)

gputally_library(render USES core LINKS ${UTF8PROC})
gputally_embed(render)
