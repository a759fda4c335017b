include(GNUInstallDirs)

# Installs a program and its completion scripts, as a component of the same name.
function(gputally_install program)
  install(TARGETS ${program} COMPONENT ${program})

  set(bash bash-completion/completions/${program})
  set(fish fish/vendor_completions.d/${program}.fish)
  set(zsh zsh/site-functions/_${program})
  set(share ${PROJECT_BINARY_DIR}/share/${program})
  foreach(shell bash fish zsh)
    configure_file(${PROJECT_SOURCE_DIR}/src/app/terminal/templates/completion.${shell}
                   ${share}/${${shell}} @ONLY)
  endforeach()
  install(DIRECTORY ${share}/ TYPE DATA COMPONENT ${program})
endfunction()
