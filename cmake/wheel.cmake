# A wheel's folder `dwell` is an installation prefix, with the Python package at its top.
set_target_properties(dwell_python PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
install(TARGETS dwell_python LIBRARY DESTINATION .)
if(DWELL_BUILD_CLI)
  install(PROGRAMS python/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME dwell)
endif()

if(NOT DWELL_SYSTEM_LIBRARIES OR CMAKE_CROSSCOMPILING)
  return()
endif()

# The wheel carries the system's libraries that it links, so that it serves other machines. Unlike
# the newer RUNPATH, an RPATH also serves those libraries' own needs.
target_link_options(dwell_shared PRIVATE LINKER:--disable-new-dtags)
set(binaries "LIBRARIES \"$<TARGET_FILE:dwell_shared>\"")
if(DWELL_BUILD_CLI)
  target_link_options(dwell_cli PRIVATE LINKER:--disable-new-dtags)
  string(APPEND binaries " EXECUTABLES \"$<TARGET_FILE:dwell_cli>\"")
endif()
install(CODE "set(binaries ${binaries})")
# Left out are the libraries that a manylinux wheel may expect of the system. A wheel cannot hold
# links, so each file is stored under the name that the loader asks for.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES ${binaries}
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|dwell|gcc_s|m|pthread|rt|stdc..|z)\\.so"
       RESOLVED_DEPENDENCIES_VAR libraries)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${CMAKE_INSTALL_PREFIX}/lib/${name}")
  endforeach()
]])
