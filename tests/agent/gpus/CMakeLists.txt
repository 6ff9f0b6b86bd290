# Stand-ins for NVIDIA's libraries, which tests put on LD_LIBRARY_PATH. See support/gpus.py.
add_custom_target(stand_ins)

function(muster_stand_in name version source)
  add_library(stand_in_${name} SHARED ${source})
  target_link_libraries(stand_in_${name} PRIVATE Threads::Threads)
  target_include_directories(stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_ins)
  add_dependencies(stand_ins stand_in_${name})
endfunction()

muster_stand_in(nvidia-ml 1 stand_in_nvml.cpp)
