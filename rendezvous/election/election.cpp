#include "rendezvous/election/election.hpp"

namespace muster::rendezvous {

Tenure tenure_of(const Ledger& ledger, const Sighting& sighting) {
  if (!sighting.presence) return sighting.refused() ? Tenure::kDead : Tenure::kUnknown;
  const Presence& there = *sighting.presence;
  if (there.id != ledger.leader.id) return Tenure::kDead;
  const bool same_job = !ledger.formed() || there.incarnation == ledger.incarnation;
  return there.role == Presence::Role::kCoordinator && same_job ? Tenure::kInOffice
                                                                : Tenure::kResigned;
}

bool is_vacant(const Ledger& ledger, const Sighting& sighting) {
  if (!sighting.presence) return sighting.refused();
  const Presence& there = *sighting.presence;
  return there.role == Presence::Role::kFinished || there.incarnation != ledger.incarnation;
}

}  // namespace muster::rendezvous
