# Installs the headers, the licences, and the packages through which find_package(dwell) offers
# dwell::dwell and dwell::c, and pkg-config dwell and dwell-c.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/dwell TYPE INCLUDE)
# A wheel has these in its metadata.
if(NOT SKBUILD)
  install(FILES LICENSE NOTICE TYPE DOC)
  install(DIRECTORY licenses TYPE DOC)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dwell)
# Source code that builds against one release builds against every later one.
write_basic_package_version_file(dwell-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT dwell NAMESPACE dwell:: FILE dwell-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/dwell-config-version.cmake DESTINATION ${package_folder})

function(install_pkg_config package library flags remark)
  file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(file ${PROJECT_BINARY_DIR}/${package}.pc)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/dwell.pc.in ${file} @ONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(dwell dwell " -pthread" "Its headers need C++20")
install_pkg_config(dwell-c dwell_c "" "Its interface for C99")
