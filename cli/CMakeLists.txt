# The page of `explain --html` becomes one string literal.
file(READ page/page.css style)
file(READ page/page.js script)
file(READ page/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.css page/page.js page/page.html)

# The font of `run --draw` becomes an array, so that the program needs no file.
set(font_source ${CMAKE_CURRENT_BINARY_DIR}/font_file.cpp)
if(${DWELL_FONT} IS_NEWER_THAN ${font_source})
  file(READ ${DWELL_FONT} font HEX)
  string(REGEX REPLACE "(..)" "0x\\1," font "${font}")
  file(WRITE ${font_source} "extern const unsigned char dwell_font_file[] = {${font}};\n")
endif()
add_library(dwell_font OBJECT ${font_source})
set_target_properties(dwell_font PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(dwell_cli ${sources})
set_target_properties(dwell_cli PROPERTIES OUTPUT_NAME dwell)
target_include_directories(dwell_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(dwell_cli PRIVATE DWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(dwell_cli PRIVATE dwell_shared dwell_font library::CLI11 library::jpeg
                      library::json library::png library::stb library::tiff library::webp
                      ${CMAKE_DL_LIBS})

search_beside(dwell_cli /${programs_to_libraries})
install(TARGETS dwell_cli)
