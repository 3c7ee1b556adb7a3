cmake_minimum_required(VERSION 3.24)
project(best_class LANGUAGES CXX)

find_package(dwell 0.2 REQUIRED)
add_executable(best_class main.cpp)
target_link_libraries(best_class PRIVATE dwell::dwell)
