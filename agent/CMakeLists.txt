muster_room(agent)
target_link_libraries(muster_agent
  PUBLIC muster_rendezvous muster_worker_layout
  PRIVATE deps::elfutils ${CMAKE_DL_LIBS})
