# Downloads and builds the pinned releases of cmake/pins.cmake.
include(ExternalProject)

set(DWELL_DOWNLOADS ${PROJECT_BINARY_DIR}/downloads CACHE PATH
    "The folder for fetched archives. A build that finds its archives there needs no network")
set(fetched_prefix ${PROJECT_BINARY_DIR}/fetched)

# Many build machines reach their distribution's mirror and little else.
if(NOT DEFINED DWELL_DEBIAN_MIRROR)
  execute_process(COMMAND apt-get indextargets --format "$(REPO_URI)" "Origin: Debian" "Label: Debian"
                  OUTPUT_VARIABLE mirrors ERROR_QUIET)
  string(REGEX MATCH "^[^\n]+" mirror "${mirrors}")
  set(DWELL_DEBIAN_MIRROR "${mirror}" CACHE STRING "A mirror of Debian to ask first, or nothing")
endif()

# pin(NAME UPSTREAM URL SHA256 DEBIAN PATH [SHA256]) says where a release can be had. Debian's copy
# has a digest of its own if Debian has packed it again.
function(pin name)
  cmake_parse_arguments(PARSE_ARGV 1 pinned "" "" "UPSTREAM;DEBIAN")
  list(GET pinned_UPSTREAM 1 digest)
  list(APPEND pinned_DEBIAN ${digest})
  list(SUBLIST pinned_DEBIAN 0 2 debian)
  set(origins ${pinned_UPSTREAM})
  if(DWELL_DEBIAN_MIRROR)
    string(REGEX REPLACE "/+$" "" mirror ${DWELL_DEBIAN_MIRROR})
    list(PREPEND origins ${mirror}/pool/main/${debian})
  endif()
  set_property(GLOBAL PROPERTY DWELL_ORIGINS_${name} ${origins})
  list(GET debian 1 debian_digest)
  set_property(GLOBAL PROPERTY DWELL_DIGESTS_${name} ${digest} ${debian_digest})
endfunction()

# An archive is stored under its digest, once that has been checked.
function(download name result)
  get_property(digests GLOBAL PROPERTY DWELL_DIGESTS_${name})
  foreach(digest ${digests})
    if(EXISTS ${DWELL_DOWNLOADS}/${name}-${digest})
      set(${result} ${DWELL_DOWNLOADS}/${name}-${digest} PARENT_SCOPE)
      return()
    endif()
  endforeach()

  get_property(origins GLOBAL PROPERTY DWELL_ORIGINS_${name})
  string(RANDOM suffix)
  set(part ${DWELL_DOWNLOADS}/${name}-${suffix}.part)
  while(origins)
    list(POP_FRONT origins url digest)
    message(STATUS "Fetching ${name}")
    file(DOWNLOAD ${url} ${part} STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 60)
    list(POP_FRONT status code cause)
    if(code EQUAL 0)
      file(SHA256 ${part} actual)
      if(actual STREQUAL digest)
        file(RENAME ${part} ${DWELL_DOWNLOADS}/${name}-${digest})
        set(${result} ${DWELL_DOWNLOADS}/${name}-${digest} PARENT_SCOPE)
        return()
      endif()
      set(cause "its SHA-256 is ${actual}, not ${digest}")
    endif()
    file(REMOVE ${part})
    string(APPEND failures "\n  ${url}: ${cause}")
  endwhile()
  message(FATAL_ERROR "The system lacks ${name}, and it could not be fetched:${failures}\n"
                      "Install its development package, or save the last of these as\n"
                      "  ${DWELL_DOWNLOADS}/${name}-${digest}")
endfunction()

# fetch(NAME RESULT) sets RESULT to the folder of the unpacked release.
function(fetch name result)
  download(${name} archive)
  string(REGEX MATCH "........$" tag ${archive})
  set(folder ${fetched_prefix}/${name}-${tag})
  if(NOT EXISTS ${folder})
    set(scratch ${folder}.part)
    file(REMOVE_RECURSE ${scratch})
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${scratch})
    # A Debian package holds its files in a second archive.
    if(EXISTS ${scratch}/data.tar.xz)
      file(ARCHIVE_EXTRACT INPUT ${scratch}/data.tar.xz DESTINATION ${scratch}/data)
      set(top ${scratch}/data)
    else()
      file(GLOB top ${scratch}/*)
    endif()
    file(RENAME ${top} ${folder})
    file(REMOVE_RECURSE ${scratch})
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

# compile_fetched(NAME HEADERS FOLDER SOURCES GLOB... [DEFINE DEFINITION...] [NEEDS TARGET...])
# makes library::NAME from a release that needs no configuring. Paths are relative to its root.
function(compile_fetched name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "FROM;HEADERS" "SOURCES;DEFINE;NEEDS")
  if(NOT library_FROM)
    set(library_FROM ${name})
  endif()
  fetch(${library_FROM} root)
  list(TRANSFORM library_SOURCES PREPEND ${root}/)
  file(GLOB sources ${library_SOURCES})
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${name} PROPERTIES COMPILE_OPTIONS -w EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(${name} SYSTEM PUBLIC ${root}/${library_HEADERS})
  target_compile_definitions(${name} PUBLIC ${library_DEFINE})
  target_link_libraries(${name} PUBLIC ${library_NEEDS})
  add_library(library::${name} ALIAS ${name})
endfunction()

# build_fetched(NAME ARCHIVES FILE... [FOLDER SUBFOLDER] [OPTIONS OPTION...] [NEEDS TARGET...])
# makes library::NAME through the release's own CMake project, with this build's toolchain.
function(build_fetched name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "FOLDER" "ARCHIVES;OPTIONS;NEEDS")
  fetch(${name} root)
  set(options CMAKE_BUILD_TYPE=Release CMAKE_INSTALL_PREFIX=${fetched_prefix}
              CMAKE_INSTALL_LIBDIR=lib CMAKE_POSITION_INDEPENDENT_CODE=ON CMAKE_INSTALL_MESSAGE=NEVER
              BUILD_SHARED_LIBS=OFF BUILD_TESTING=OFF CMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
              CMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} ${library_OPTIONS})
  foreach(language C CXX)
    list(APPEND options CMAKE_${language}_COMPILER=${CMAKE_${language}_COMPILER}
                        CMAKE_${language}_FLAGS_RELEASE=-O2\ -DNDEBUG)
  endforeach()
  list(TRANSFORM options PREPEND -D)
  list(TRANSFORM library_ARCHIVES PREPEND ${fetched_prefix}/lib/)
  ExternalProject_Add(build_${name} SOURCE_DIR ${root}/${library_FOLDER} BINARY_DIR ${root}-build
                      PREFIX fetched CMAKE_ARGS ${options} BUILD_BYPRODUCTS ${library_ARCHIVES}
                      DEPENDS ${library_NEEDS} EXCLUDE_FROM_ALL ON
                      LOG_CONFIGURE ON LOG_BUILD ON LOG_INSTALL ON LOG_OUTPUT_ON_FAILURE ON)
  # As the first archive's needs, the rest are sure to follow it on a linker's command line.
  list(POP_FRONT library_ARCHIVES first)
  add_library(library::${name} STATIC IMPORTED GLOBAL)
  set_target_properties(library::${name} PROPERTIES IMPORTED_LOCATION ${first})
  add_dependencies(library::${name} build_${name})
  file(MAKE_DIRECTORY ${fetched_prefix}/include)
  target_include_directories(library::${name} SYSTEM INTERFACE ${fetched_prefix}/include)
  target_link_libraries(library::${name} INTERFACE ${library_ARCHIVES} ${library_NEEDS})
endfunction()
