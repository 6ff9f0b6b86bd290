# A room is a top-level folder built as one library, muster_<room>. Its headers are included as
# "<room>/file.hpp", and are visible only to the targets that link it: a wrong-way include fails.
function(muster_room_headers room out)
  set(root ${PROJECT_BINARY_DIR}/rooms/${room})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${room} ${root}/${room} SYMBOLIC)
  set(${out} ${root} PARENT_SCOPE)
endfunction()

function(muster_room room)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(muster_${room} STATIC ${sources})
  muster_room_headers(${room} headers)
  target_include_directories(muster_${room} PUBLIC ${headers})
endfunction()
