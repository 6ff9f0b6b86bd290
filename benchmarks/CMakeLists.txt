# The programs that the cases run.
add_executable(store_load programs/store_load.cpp)
target_link_libraries(store_load PRIVATE muster_rendezvous)
muster_link_portably(store_load)

add_executable(heartbeat_cost programs/heartbeat_cost.cpp)
target_link_libraries(heartbeat_cost PRIVATE muster::worker)

add_executable(agent_crowd programs/agent_crowd.cpp)
target_link_libraries(agent_crowd PRIVATE muster_rendezvous)
muster_link_portably(agent_crowd)

add_executable(light_worker programs/light_worker.cpp)

add_executable(judging_cost programs/judging_cost.cpp)
target_link_libraries(judging_cost PRIVATE muster_agent)
muster_link_portably(judging_cost)
