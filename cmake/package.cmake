# Installs the public headers and one shared library, which find_package(dwell) offers as
# dwell::dwell and pkg-config as dwell. The layers and their dependencies stay inside it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(dwell_shared SHARED $<TARGET_OBJECTS:dwell_runtime> $<TARGET_OBJECTS:dwell_inspect>
                                $<TARGET_OBJECTS:dwell_vision> $<TARGET_OBJECTS:dwell_quantize>)
target_link_libraries(dwell_shared PRIVATE dwell_runtime dwell_vision)
# The pool's threads never end, so their code must stay after a dlclose.
target_link_options(dwell_shared PRIVATE LINKER:-z,nodelete)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(dwell_shared PRIVATE LINKER:--version-script=${exports})
target_include_directories(dwell_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(dwell_shared INTERFACE cxx_std_20)
# A minor release may add members to the public structs, so it has a soname of its own.
set_target_properties(dwell_shared PROPERTIES
                      EXPORT_NAME dwell OUTPUT_NAME dwell LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
                      VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dwell)
# Source code that builds against one release builds against every later one.
write_basic_package_version_file(dwell-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS dwell_shared EXPORT dwell)
install(DIRECTORY include/dwell TYPE INCLUDE)
install(EXPORT dwell NAMESPACE dwell:: FILE dwell-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/dwell-config-version.cmake DESTINATION ${package_folder})

function(install_pkg_config package library remark)
  file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(file ${PROJECT_BINARY_DIR}/${package}.pc)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/dwell.pc.in ${file} @ONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(dwell dwell "Its headers need C++20")
