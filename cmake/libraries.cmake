# Makes a target library::NAME for each library that this build needs: the system's if it has one,
# and otherwise a static build of the pinned release.
include(${CMAKE_CURRENT_LIST_DIR}/fetch.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/pins.cmake)

option(DWELL_SYSTEM_LIBRARIES "Use the system's libraries where it has them" ON)
if(DWELL_SYSTEM_LIBRARIES)
  find_package(PkgConfig QUIET)
else()
  # What an earlier configuration found is still in the cache.
  get_property(found DIRECTORY PROPERTY CACHE_VARIABLES)
  list(FILTER found INCLUDE REGEX "^[a-z]+_FOUND$|^DWELL_(.*_HEADERS|FLATC|FONT|STATIC_TIFF)$")
  foreach(name ${found})
    unset(${name} CACHE)
  endforeach()
endif()

# from_system(NAME MODULE...) makes library::NAME if pkg-config knows the modules.
macro(from_system name)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${ARGN})
    if(${name}_FOUND)
      add_library(library::${name} ALIAS PkgConfig::${name})
    endif()
  endif()
endmacro()

# header_library(NAME HEADER FOLDER) makes library::NAME. The release has HEADER in its FOLDER.
function(header_library name header folder)
  if(DWELL_SYSTEM_LIBRARIES)
    find_path(DWELL_${name}_HEADERS ${header} PATH_SUFFIXES ${name})
  endif()
  set(headers ${DWELL_${name}_HEADERS})
  if(NOT headers)
    fetch(${name} root)
    set(headers ${root}/${folder})
  endif()
  add_library(library::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(library::${name} SYSTEM INTERFACE ${headers})
endfunction()

header_library(OpenCL CL/cl.h .)
header_library(protozero protozero/pbf_reader.hpp include)
include(${CMAKE_CURRENT_LIST_DIR}/flatbuffers.cmake)

from_system(zlib zlib)
if(zlib_FOUND)
  set(zlib_options ZLIB_INCLUDE_DIR=${zlib_INCLUDEDIR} ZLIB_LIBRARY=${zlib_LINK_LIBRARIES})
else()
  compile_fetched(zlib HEADERS . SOURCES adler32.c compress.c crc32.c deflate.c inf*.c trees.c
                                         uncompr.c zutil.c)
  fetch(zlib root)
  set(zlib_options ZLIB_INCLUDE_DIR=${root} ZLIB_LIBRARY=$<TARGET_FILE:zlib>)
endif()

# pkg-config knows minizip-ng by the same name.
from_system(minizip minizip<2)
if(NOT minizip_FOUND)
  compile_fetched(minizip FROM zlib HEADERS contrib NEEDS library::zlib
                  SOURCES contrib/minizip/ioapi.c contrib/minizip/unzip.c)
endif()

from_system(pugixml pugixml>=1.12)
if(NOT pugixml_FOUND)
  compile_fetched(pugixml HEADERS src SOURCES src/pugixml.cpp DEFINE PUGIXML_NO_XPATH)
endif()

from_system(yaml yaml-0.1)
if(NOT yaml_FOUND)
  compile_fetched(yaml HEADERS include SOURCES src/*.c
                  DEFINE YAML_DECLARE_STATIC YAML_VERSION_MAJOR=0 YAML_VERSION_MINOR=2
                         YAML_VERSION_PATCH=5 YAML_VERSION_STRING="0.2.5")
endif()

if(DWELL_BUILD_TESTS)
  from_system(gmock gmock_main)
  if(NOT gmock_FOUND)
    fetch(googletest root)
    compile_fetched(gmock FROM googletest HEADERS googlemock/include
                    SOURCES googletest/src/gtest-all.cc googlemock/src/gmock-all.cc
                            googlemock/src/gmock_main.cc)
    target_include_directories(gmock SYSTEM PUBLIC ${root}/googletest/include
                                            PRIVATE ${root}/googletest ${root}/googlemock)
    target_compile_options(gmock PRIVATE -O0)
  endif()
endif()

if(NOT DWELL_BUILD_CLI)
  return()
endif()

header_library(CLI11 CLI/CLI.hpp include)
header_library(json nlohmann/json.hpp single_include)
header_library(stb stb_truetype.h .)

if(DWELL_SYSTEM_LIBRARIES)
  find_file(DWELL_FONT DejaVuSans.ttf PATHS /usr/share/fonts NO_CMAKE_FIND_ROOT_PATH
            PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)
endif()
if(NOT DWELL_FONT)
  fetch(DejaVu root)
  file(GLOB_RECURSE DWELL_FONT ${root}/DejaVuSans.ttf)
endif()

from_system(jpeg libjpeg)
if(NOT jpeg_FOUND)
  build_fetched(jpeg ARCHIVES libjpeg.a
                OPTIONS ENABLE_SHARED=OFF WITH_TURBOJPEG=OFF WITH_TOOLS=OFF WITH_TESTS=OFF)
endif()

from_system(png libpng>=1.6)
if(NOT png_FOUND)
  build_fetched(png ARCHIVES libpng16.a NEEDS library::zlib
                OPTIONS PNG_SHARED=OFF PNG_TESTS=OFF PNG_TOOLS=OFF ${zlib_options})
endif()

from_system(webp libwebpdemux libwebp)
if(NOT webp_FOUND)
  set(tools ANIM_UTILS CWEBP DWEBP EXTRAS GIF2WEBP IMG2WEBP LIBWEBPMUX VWEBP WEBPINFO WEBPMUX)
  list(TRANSFORM tools REPLACE ".+" "WEBP_BUILD_\\0=OFF")
  build_fetched(webp ARCHIVES libwebpdemux.a libwebp.a libsharpyuv.a
                OPTIONS WEBP_USE_THREAD=OFF ${tools})
endif()

# A shared libtiff may need libjbig, which is under the GPL. A static one links without it, as
# cli/data/tiff.cpp takes that codec's place. So only a static one may go into a wheel.
if(PKG_CONFIG_FOUND)
  pkg_check_modules(tiff QUIET libtiff-4>=4.5)
  find_library(DWELL_STATIC_TIFF libtiff.a HINTS ${tiff_LIBRARY_DIRS})
endif()
if(tiff_FOUND AND DWELL_STATIC_TIFF)
  list(REMOVE_ITEM tiff_STATIC_LIBRARIES tiff jbig)
  add_library(library::tiff INTERFACE IMPORTED GLOBAL)
  target_include_directories(library::tiff SYSTEM INTERFACE ${tiff_INCLUDE_DIRS})
  target_link_libraries(library::tiff INTERFACE ${DWELL_STATIC_TIFF} ${tiff_STATIC_LIBRARIES})
  target_compile_definitions(library::tiff INTERFACE DWELL_STATIC_TIFF)
elseif(tiff_FOUND AND NOT SKBUILD)
  from_system(tiff libtiff-4)
else()
  build_fetched(lzma ARCHIVES liblzma.a
                OPTIONS XZ_NLS=OFF XZ_DOC=OFF XZ_THREADS=no XZ_TOOL_XZ=OFF XZ_TOOL_XZDEC=OFF
                        XZ_TOOL_LZMADEC=OFF XZ_TOOL_LZMAINFO=OFF XZ_TOOL_SCRIPTS=OFF)
  build_fetched(zstd ARCHIVES libzstd.a FOLDER build/cmake
                OPTIONS ZSTD_BUILD_SHARED=OFF ZSTD_BUILD_PROGRAMS=OFF ZSTD_BUILD_TESTS=OFF
                        ZSTD_BUILD_DICTBUILDER=OFF ZSTD_LEGACY_SUPPORT=OFF
                        ZSTD_MULTITHREAD_SUPPORT=OFF)
  # It must find what was built here before anything of the system's, in a cross build too.
  build_fetched(tiff ARCHIVES libtiff.a
                NEEDS library::jpeg library::lzma library::webp library::zstd library::zlib
                OPTIONS CMAKE_PREFIX_PATH=${fetched_prefix} CMAKE_STAGING_PREFIX=${fetched_prefix}
                        CMAKE_C_FLAGS=-DLZMA_API_STATIC ${zlib_options} jpeg-prefer-standard=ON
                        jpeg12=OFF jbig=OFF lerc=OFF libdeflate=OFF tiff-cxx=OFF tiff-opengl=OFF
                        tiff-tools=OFF tiff-tests=OFF tiff-contrib=OFF tiff-docs=OFF)
endif()
