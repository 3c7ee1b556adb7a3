# <dwell/c.h>: a thin library over libdwell, which holds the one copy of the engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(dwell_c SHARED ${sources})
target_include_directories(dwell_c PRIVATE ${PROJECT_SOURCE_DIR}/include
                           INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(dwell_c PRIVATE DWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(dwell_c PRIVATE dwell_shared)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(dwell_c PRIVATE LINKER:--version-script=${exports})
# Releases only add to the interface, so its soname does not follow theirs. A program's own search
# path does not serve its libraries' needs, so this one looks for libdwell beside itself.
set(abi 1)
set_target_properties(dwell_c PROPERTIES
                      EXPORT_NAME c DEFINE_SYMBOL DWELL_C_BUILDING LINK_DEPENDS ${exports}
                      VERSION ${abi}.${PROJECT_VERSION} SOVERSION ${abi} INSTALL_RPATH $ORIGIN)

install(TARGETS dwell_c EXPORT dwell)
install_pkg_config(dwell-c dwell_c "Its interface for C99")
