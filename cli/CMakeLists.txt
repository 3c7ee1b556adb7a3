find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(tiff REQUIRED libtiff-4>=4.5)
find_path(stb_headers stb_image.h PATH_SUFFIXES stb REQUIRED)

# A shared libtiff may need libjbig, which is under the GPL. The static one links without it, as
# data/tiff.cpp takes that codec's place.
find_library(tiff_library NAMES libtiff.a tiff HINTS ${tiff_LIBRARY_DIRS} REQUIRED)

# The page of `explain --html` becomes one string literal.
file(READ page/page.css style)
file(READ page/page.js script)
file(READ page/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.css page/page.js page/page.html)

# The font of `run --draw` becomes an array, so that the program needs no file.
find_file(DWELL_FONT DejaVuSans.ttf PATHS /usr/share/fonts
          PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF REQUIRED)
set(font_source ${CMAKE_CURRENT_BINARY_DIR}/font_file.cpp)
if(${DWELL_FONT} IS_NEWER_THAN ${font_source})
  file(READ ${DWELL_FONT} font HEX)
  string(REGEX REPLACE "(..)" "0x\\1," font "${font}")
  file(WRITE ${font_source} "extern const unsigned char dwell_font_file[] = {${font}};\n")
endif()
add_library(dwell_font OBJECT ${font_source})
set_target_properties(dwell_font PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(dwell_cli ${sources})
set_target_properties(dwell_cli PROPERTIES OUTPUT_NAME dwell)
target_include_directories(dwell_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(dwell_cli PRIVATE DWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(dwell_cli PRIVATE dwell::dwell dwell_font CLI11::CLI11 nlohmann_json::nlohmann_json
                                        JPEG::JPEG PNG::PNG PkgConfig::webp ${tiff_library})
target_include_directories(dwell_cli SYSTEM PRIVATE ${stb_headers} ${tiff_INCLUDE_DIRS})
if(tiff_library MATCHES "\\.a$")
  list(REMOVE_ITEM tiff_STATIC_LIBRARIES tiff jbig)
  target_link_libraries(dwell_cli PRIVATE ${tiff_STATIC_LIBRARIES})
  set_property(SOURCE data/tiff.cpp PROPERTY COMPILE_DEFINITIONS DWELL_STATIC_TIFF)
endif()

if(NOT SKBUILD)
  install(TARGETS dwell_cli)
endif()
