muster_room(rendezvous)
target_link_libraries(muster_rendezvous PUBLIC muster_base PRIVATE deps::sodium deps::json)
