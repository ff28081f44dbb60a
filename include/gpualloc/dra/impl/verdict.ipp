#pragma once

#include <gpualloc/dra/verdict.hpp>
#include <utility>

namespace gpualloc::dra {

GPUALLOC_DECL void to_json(Json& out, const RequestReasons& reasons) {
  out["wanted"] = reasons.wanted;
  out["available"] = reasons.available;
  out["message"] = reasons.message;
  Json& rejections = out["rejections"] = Json::array();
  for (const Rejection& rejection : reasons.rejections) {
    Json& one = rejections.emplace_back();
    one["check"] = rejection.check;
    one["subject"] = rejection.subject;
    one["devices"] = rejection.devices;
    one["holders"] = rejection.holders;
    one["message"] = rejection.message;
  }
}

GPUALLOC_DECL void to_json(Json& out, const Verdict& verdict) {
  out["result"] = to_string(verdict.result);
  out["cause"] = verdict.cause;
  out["message"] = verdict.message;
  out["score"] = verdict.score;
  out["allocations"] = verdict.allocations;
  Json& reasons = out["reasons"] = Json::object();
  for (const RequestReasons& one : verdict.reasons) to_json(reasons[one.request], one);
}

}  // namespace gpualloc::dra
