dwell_layer(formats dwell_ops)

find_package(FlatBuffers CONFIG REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(schema metadata schema)
  add_custom_command(
    OUTPUT ${generated}/formats/tflite/${schema}_generated.h
    COMMAND flatbuffers::flatc --cpp --scoped-enums --reflect-types -o ${generated}/formats/tflite
            ${CMAKE_CURRENT_SOURCE_DIR}/tflite/${schema}.fbs
    DEPENDS tflite/${schema}.fbs)
  target_sources(dwell_formats PRIVATE ${generated}/formats/tflite/${schema}_generated.h)
endforeach()
target_include_directories(dwell_formats SYSTEM PRIVATE ${generated})
target_link_libraries(dwell_formats PRIVATE flatbuffers::flatbuffers)

# Static, so that the wheel needs no library. Its symbols must then stay inside whatever links it.
find_package(pugixml CONFIG REQUIRED)
find_library(MINIZIP_LIBRARY libminizip.a REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(dwell_formats PRIVATE pugixml::static ${MINIZIP_LIBRARY} ZLIB::ZLIB)
target_link_options(dwell_formats INTERFACE LINKER:--exclude-libs,libpugixml.a:libminizip.a)
