#include "rendezvous/job.hpp"

namespace muster {

std::unique_ptr<Job> join_job(Loop&, const RendezvousConfig&, JobListener&) { return nullptr; }

}  // namespace muster
