# What the agent may see of this room: the layout of the page that it shares with each worker.
set(layout_root ${PROJECT_BINARY_DIR}/rooms/worker_layout)
file(MAKE_DIRECTORY ${layout_root}/worker_api)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/layout ${layout_root}/worker_api/layout SYMBOLIC)
add_library(muster_worker_layout INTERFACE)
target_include_directories(muster_worker_layout INTERFACE ${layout_root})
