# In a project of your own, find_package(muster REQUIRED COMPONENTS nccl) gives the same targets.
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE muster::worker)

if(TARGET muster::nccl)
  find_package(CUDAToolkit QUIET)
  if(NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT TARGET muster::nccl OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "The example train_nccl is left out: it needs CUDA, and NCCL (set NCCL_ROOT)")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75)  # The driver compiles this for any later GPU.
endif()
enable_language(CUDA)
add_executable(train_nccl train_nccl.cu)
set_target_properties(train_nccl PROPERTIES CUDA_STANDARD 17)
target_link_libraries(train_nccl PRIVATE muster::nccl)
