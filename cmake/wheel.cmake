# What goes into the wheel beside the Python sources.
install(TARGETS dwell_python LIBRARY DESTINATION dwell)

function(ship_license name file)
  if(EXISTS ${file})
    file(REAL_PATH ${file} file)
    install(FILES ${file} DESTINATION dwell/licenses RENAME ${name})
  else()
    message(WARNING "There is no ${file}. Add the licence of ${name} before you pass the wheel on.")
  endif()
endfunction()

# Debian's notices hold the short licences in full, and refer to the long ones.
ship_license(Apache-2.0 ${PROJECT_SOURCE_DIR}/LICENSE)
ship_license(FlatBuffers /usr/share/doc/libflatbuffers-dev/copyright)
ship_license(libyaml /usr/share/doc/libyaml-dev/copyright)
ship_license(minizip /usr/share/doc/libminizip-dev/copyright)
ship_license(OpenCL /usr/share/doc/opencl-c-headers/copyright)
ship_license(protozero /usr/share/doc/libprotozero-dev/copyright)
ship_license(pugixml /usr/share/doc/libpugixml-dev/copyright)

file(REAL_PATH ${PROJECT_BINARY_DIR}/nanobind-sources nanobind)
file(GLOB nanobind_info ${nanobind}-*.dist-info)
ship_license(nanobind ${nanobind_info}/licenses/LICENSE)
# The licence of nanobind's hash table is only in the comment that opens its header.
file(READ ${nanobind}/ext/robin_map/include/tsl/robin_map.h header)
string(REGEX MATCH "^[^#]*" comment "${header}")
file(WRITE ${PROJECT_BINARY_DIR}/robin-map "${comment}")
ship_license(robin-map ${PROJECT_BINARY_DIR}/robin-map)

if(NOT DWELL_BUILD_CLI)
  return()
endif()

ship_license(CLI11 /usr/share/doc/libcli11-dev/copyright)
ship_license(DejaVu /usr/share/doc/fonts-dejavu-core/copyright)
ship_license(LERC /usr/share/doc/liblerc-dev/copyright)
ship_license(libdeflate /usr/share/doc/libdeflate-dev/copyright)
ship_license(libjpeg-turbo /usr/share/doc/libjpeg-dev/copyright)
ship_license(liblzma /usr/share/doc/liblzma-dev/copyright)
ship_license(libpng /usr/share/doc/libpng-dev/copyright)
ship_license(libtiff /usr/share/doc/libtiff-dev/copyright)
ship_license(libwebp /usr/share/doc/libwebp-dev/copyright)
ship_license(nlohmann /usr/share/doc/nlohmann-json3-dev/copyright)
ship_license(stb /usr/share/doc/libstb-dev/copyright)
ship_license(zstd /usr/share/doc/libzstd-dev/copyright)

# The program lands in an environment's bin, and the libraries that it needs in its lib/dwell.
# Unlike the newer RUNPATH, an RPATH also serves the libraries' own needs.
set_target_properties(dwell_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib/dwell)
target_link_options(dwell_cli PRIVATE LINKER:--disable-new-dtags)
install(TARGETS dwell_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})

# Left out are the libraries that a manylinux wheel may expect of the system. A wheel cannot hold
# links, so each file is stored under the name that the loader asks for.
install(CODE "set(folder \"${SKBUILD_DATA_DIR}/lib/dwell\")")
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:dwell_cli>"
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc..|z)\\.so"
       RESOLVED_DEPENDENCIES_VAR libraries)
  file(MAKE_DIRECTORY "${folder}")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${folder}/${name}")
  endforeach()
]])
