find_package(Threads REQUIRED)
dwell_layer(platform dwell_base Threads::Threads ${CMAKE_DL_LIBS})
