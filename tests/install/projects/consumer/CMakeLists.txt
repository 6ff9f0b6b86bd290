# A user's project, built against an installed muster.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
find_package(muster REQUIRED)
add_executable(hello ${HELLO_SOURCE})
target_link_libraries(hello PRIVATE muster::worker)
