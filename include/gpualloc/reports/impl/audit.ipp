#pragma once

#include <gpualloc/reports/audit.hpp>
#include <gpualloc/reports/detail/auditor.hpp>
#include <utility>

namespace gpualloc {

GPUALLOC_DECL reports::Audit detail::audit_listing(const ListingReader& read, Config config, Time now,
                                                   const reports::AuditOptions& options) {
  Auditor auditor(std::move(config), options, now);
  ListingCheck check;
  read(Shapes::whole(), check, [&](const Item& item) { auditor.add(item.object, item.type); });
  return std::move(auditor).finish(check.finish());
}

GPUALLOC_DECL reports::Audit reports::audit(const Json& objects, Config config, Time now, const AuditOptions& options) {
  const auto read = [&](const detail::Shapes&, detail::ListingCheck& check, const detail::ItemVisitor& visit) {
    detail::walk_listing(objects, check, visit);
  };
  return detail::audit_listing(read, std::move(config), now, options);
}

GPUALLOC_DECL reports::Audit reports::audit(std::istream& input, Config config, Time now, const AuditOptions& options) {
  return detail::audit_listing(detail::stream_reader(input), std::move(config), now, options);
}

}  // namespace gpualloc
