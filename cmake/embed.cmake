# Makes the files in the current folder's templates/ into constants of the library gputally_NAME:
# templates/page.css is gputally::NAME::templates::page_css, in the header "NAME_templates.h".
# It is written while configuring, so that linters find it before anything is built.
function(gputally_embed name)
  file(GLOB files CONFIGURE_DEPENDS templates/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})

  set(constants "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME file_name)
    string(MAKE_C_IDENTIFIER ${file_name} identifier)
    file(READ ${file} text)
    string(APPEND constants
           "inline constexpr const char* ${identifier} = R\"embedded(${text})embedded\";\n")
  endforeach()

  set(folder ${PROJECT_BINARY_DIR}/embedded/${name})
  file(CONFIGURE OUTPUT ${folder}/${name}_templates.h @ONLY CONTENT
       "#pragma once\nnamespace gputally::@name@::templates {\n@constants@}\n")
  target_include_directories(gputally_${name} PRIVATE ${folder})
endfunction()
