# Installs the workers' library, as the component "worker", for find_package and for pkg-config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/muster)
set(generated ${CMAKE_CURRENT_BINARY_DIR})
write_basic_package_version_file(${generated}/musterConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/muster.pc.in ${generated}/muster.pc @ONLY)

install(TARGETS muster_worker EXPORT muster COMPONENT worker
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/muster TYPE INCLUDE COMPONENT worker)
install(EXPORT muster NAMESPACE muster:: FILE musterTargets.cmake
  DESTINATION ${package_folder} COMPONENT worker)
install(FILES install/musterConfig.cmake install/Nccl.cmake ${generated}/musterConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT worker)
install(FILES ${generated}/muster.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT worker)
