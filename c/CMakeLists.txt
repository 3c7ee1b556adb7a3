# <dwell/c.h>: a thin library over libdwell, which holds the one copy of the engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(dwell_c SHARED ${sources})
target_include_directories(dwell_c INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(dwell_c PRIVATE DWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(dwell_c PRIVATE dwell_shared)
set_target_properties(dwell_c PROPERTIES EXPORT_NAME c DEFINE_SYMBOL DWELL_C_BUILDING)

# Releases only add to the interface, so its soname does not follow theirs.
set(abi 1)
publish_library(dwell_c ${CMAKE_CURRENT_SOURCE_DIR}/exports.map ${abi} ${abi}.${PROJECT_VERSION})
