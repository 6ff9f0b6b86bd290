// This machine's own addresses.
#pragma once

#include <map>
#include <string>

namespace muster::rendezvous {

/// The interface's name for each address, but for those of IPv6 that hold on one link only.
using Interfaces = std::map<std::string, std::string>;

Interfaces list_interfaces();

}  // namespace muster::rendezvous
