# A room is a top-level folder built as one library, muster_<room>. Its headers are included as
# "<room>/file.hpp", and are visible only to the targets that link it: a wrong-way include fails.
function(muster_room_headers room out)
  set(root ${PROJECT_BINARY_DIR}/rooms/${room})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${room} ${root}/${room} SYMBOLIC)
  set(${out} ${root} PARENT_SCOPE)
endfunction()

# Compiles the sources under each subfolder of `root` as one unit, or with MUSTER_WHOLE_ROOMS all of
# them. Names that are local to a file must therefore differ within a room.
function(muster_join_by_folder target root)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MUSTER_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    file(RELATIVE_PATH relative ${root} ${source})
    string(REGEX MATCH "^[^/]+/" folder ${relative})
    string(REPLACE "/" "" folder "${folder}")
    if(MUSTER_WHOLE_ROOMS)
      set(folder "")
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${target}_${folder}")
  endforeach()
endfunction()

function(muster_room room)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(muster_${room} STATIC ${sources})
  muster_join_by_folder(muster_${room} ${CMAKE_CURRENT_SOURCE_DIR} ${sources})
  muster_room_headers(${room} headers)
  target_include_directories(muster_${room} PUBLIC ${headers})
endfunction()
