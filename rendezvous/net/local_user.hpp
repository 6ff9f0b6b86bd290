#pragma once

namespace muster::rendezvous {

/// Whether the other end of a TCP connection within this machine belongs to this process's user.
/// A kernel that cannot tell, as in some sandboxes, counts as yes.
bool peer_is_own_user(int socket);

}  // namespace muster::rendezvous
