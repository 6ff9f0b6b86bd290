add_library(shifted_clock MODULE shifted_clock.cpp)
target_link_libraries(shifted_clock PRIVATE ${CMAKE_DL_LIBS})
