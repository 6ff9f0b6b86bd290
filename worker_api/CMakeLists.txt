# What the agent may see of this room: the layout of the page that it shares with each worker.
add_library(muster_worker_layout INTERFACE)
target_include_directories(muster_worker_layout INTERFACE layout)
