cmake_minimum_required(VERSION 3.24)
project(find_objects LANGUAGES C)

find_package(dwell 0.2 REQUIRED)
add_executable(find_objects main.c)
target_link_libraries(find_objects PRIVATE dwell::c)
