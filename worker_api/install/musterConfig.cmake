# find_package(muster) gives muster::worker. With COMPONENTS nccl it also gives muster::nccl.
include(${CMAKE_CURRENT_LIST_DIR}/musterTargets.cmake)

if("nccl" IN_LIST muster_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/Nccl.cmake)
  if(TARGET muster::nccl)
    set(muster_nccl_FOUND TRUE)
  elseif(muster_FIND_REQUIRED_nccl)
    set(muster_FOUND FALSE)
    set(muster_NOT_FOUND_MESSAGE "CUDA or NCCL is missing; set CUDAToolkit_ROOT and NCCL_ROOT")
  endif()
endif()
