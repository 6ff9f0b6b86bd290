# Defines muster::nccl, which is muster::worker with NCCL and the CUDA runtime, if both are found.
# NCCL is looked for in NCCL_ROOT, in the system, and in the active Python's nvidia-nccl package.
if(TARGET muster::nccl)
  return()
endif()
find_package(CUDAToolkit QUIET)
if(NOT TARGET CUDA::cudart_static)
  return()
endif()

set(_muster_python_nccl "")
find_program(MUSTER_NCCL_PYTHON NAMES python3 python HINTS ENV VIRTUAL_ENV PATH_SUFFIXES bin
  NO_CACHE)
if(MUSTER_NCCL_PYTHON AND NOT MUSTER_NCCL_LIBRARY)
  execute_process(
    COMMAND ${MUSTER_NCCL_PYTHON} -c "import nvidia.nccl as n; print(list(n.__path__)[0])"
    OUTPUT_VARIABLE _muster_python_nccl OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_path(MUSTER_NCCL_INCLUDE nccl.h
  HINTS ${NCCL_ROOT} ENV NCCL_ROOT PATHS ${_muster_python_nccl} PATH_SUFFIXES include)
find_library(MUSTER_NCCL_LIBRARY NAMES libnccl.so.2
  HINTS ${NCCL_ROOT} ENV NCCL_ROOT PATHS ${_muster_python_nccl} PATH_SUFFIXES lib lib64)

if(MUSTER_NCCL_INCLUDE AND MUSTER_NCCL_LIBRARY)
  add_library(muster::nccl INTERFACE IMPORTED GLOBAL)
  target_include_directories(muster::nccl INTERFACE ${MUSTER_NCCL_INCLUDE})
  target_link_libraries(muster::nccl INTERFACE
    muster::worker ${MUSTER_NCCL_LIBRARY} CUDA::cudart_static)
endif()
