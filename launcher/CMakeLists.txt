muster_room(launcher)
target_link_libraries(muster_launcher PUBLIC muster_agent PRIVATE deps::cli11 deps::spdlog deps::toml)

add_executable(muster main.cpp)
target_link_libraries(muster PRIVATE muster_launcher)
muster_link_portably(muster)
