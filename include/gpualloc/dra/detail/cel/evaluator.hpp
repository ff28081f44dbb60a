#pragma once

#include <cmath>
#include <gpualloc/dra/detail/cel/device_view.hpp>
#include <gpualloc/dra/detail/cel/expression.hpp>
#include <gpualloc/dra/detail/cel/functions.hpp>
#include <optional>
#include <utility>

namespace gpualloc::dra::detail::cel {

/// Evaluates one expression for one device. CEL's errors are thrown as `Fault`.
class Evaluator {
 public:
  explicit Evaluator(const DeviceView& device) : device_(device) {}

  Value evaluate(const Expression& expression) && { return value_of(expression, {}); }

 private:
  static constexpr std::size_t deepest = 300;  // A variable is evaluated where it is first used, so depths add up.
  static constexpr std::size_t steps_of_a_fault = 200;

  struct Variable {
    Variable* outer = nullptr;
    std::optional<Value> value{};
    const Expression* definition = nullptr;  // Of one that has no value until it is used.
  };
  struct Scope {
    Variable* innermost = nullptr;
    std::size_t depth = 0;
  };

  Value value_of(const Expression& expression, Scope scope) {
    if (++scope.depth > deepest) throw Fault(concat("it recurses more than the limit of ", deepest, " levels"), true);
    Value value = operate(expression, scope);
    steps_.spend(steps_to_copy(value));
    return value;
  }

  /// The same, with the device's maps read, for whatever does more than look up a key.
  Value plain_value_of(const Expression& expression, Scope scope) {
    Value value = value_of(expression, scope);
    const auto* part = value.get<DevicePart>();
    return part == nullptr ? std::move(value) : device_.to_map(*part, steps_);
  }

  Value value_with(const Value& bound, const Expression& expression, Scope scope) {
    steps_.spend(steps_to_copy(bound));
    Variable variable{scope.innermost, bound};
    return value_of(expression, {&variable, scope.depth});
  }

  Value operate(const Expression& expression, Scope scope) {
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.operation) {
      case Operation::constant: return expression.constant;
      case Operation::variable: return look_up(expression.scopes_out, scope);
      case Operation::call: return call(expression, scope);
      case Operation::list:
      case Operation::map: return collection(expression, scope);
      case Operation::index:
      case Operation::optional_index:
      case Operation::has: return index(expression, scope);
      case Operation::conjunction:
      case Operation::disjunction:
        return decide(expression.operation == Operation::disjunction, operands.size(),
                      [&](std::size_t at) { return value_of(operands[at], scope); });
      case Operation::conditional: return value_of(operands[value_of(operands[0], scope).as<bool>() ? 1 : 2], scope);
      case Operation::or_optional:
      case Operation::or_value:
      case Operation::transform_value: return use_optional(expression, scope);
      case Operation::bind: {
        Variable variable{.outer = scope.innermost, .definition = operands.data()};
        return value_of(operands[1], {&variable, scope.depth});
      }
      default: return comprehension(expression, scope);
    }
  }

  Value look_up(std::size_t scopes_out, Scope scope) {
    Variable* variable = scope.innermost;
    for (; scopes_out > 0; --scopes_out) variable = variable->outer;
    if (!variable->value) variable->value = value_of(*variable->definition, {variable->outer, scope.depth});
    return *variable->value;
  }

  Value call(const Expression& expression, Scope scope) {
    Values arguments;
    arguments.reserve(expression.operands.size());
    const bool only_wraps = expression.function->name == "optional.of";
    for (const Expression& operand : expression.operands) {
      arguments.push_back(only_wraps ? value_of(operand, scope) : plain_value_of(operand, scope));
    }
    return expression.function->run({arguments, steps_, expression.pattern ? &*expression.pattern : nullptr});
  }

  Value collection(const Expression& expression, Scope scope) {
    Values items;
    for (const Expression& operand : expression.operands) items.push_back(value_of(operand, scope));
    if (expression.operation == Operation::list) return list_value(std::move(items));
    Values keys;
    Values values;
    for (std::size_t at = 0; at < items.size(); at += 2) {
      if (const auto earlier = position_in(keys, items[at], steps_)) {
        values[*earlier] = std::move(items[at + 1]);
      } else {
        keys.push_back(std::move(items[at]));
        values.push_back(std::move(items[at + 1]));
      }
    }
    return map_value(std::move(keys), std::move(values));
  }

  std::optional<Value> find(const Value& container, const Value& key) {
    if (const auto* part = container.get<DevicePart>()) return device_.find(*part, key.as<std::string>());
    if (const auto* map = container.get<Map>()) {
      const auto at = position_in(*map->keys, key, steps_);
      return at ? std::optional((*map->values)[*at]) : std::nullopt;
    }
    if (const auto* field = key.get<std::string>(); field != nullptr && container.get<List>() == nullptr) {
      throw Fault(concat("a value of type ", container.type_name(), " has no field ", quote(*field)));
    }
    const Values& items = *container.as<List>().items;
    const double at = key.real();
    if (at != std::trunc(at)) throw key.misplaced();
    if (at < 0 || at >= static_cast<double>(items.size())) return std::nullopt;
    return items[static_cast<std::size_t>(at)];
  }

  Value index(const Expression& expression, Scope scope) {
    const Value container = value_of(expression.operands[0], scope);
    const auto* optional = container.get<Optional>();
    const Value* const within = optional == nullptr ? &container : optional->value.get();
    std::optional<Value> found;
    Value key;
    if (within != nullptr) {
      key = value_of(expression.operands[1], scope);
      found = find(*within, key);
    }
    if (expression.operation == Operation::has) return {found.has_value()};
    if (expression.operation == Operation::optional_index || optional != nullptr)
      return optional_value(std::move(found));
    if (found) return *std::move(found);
    if (container.get<List>() != nullptr) throw Fault("index out of range");
    throw Fault(key.get<std::string>() != nullptr ? "no such key: " + printable(key.as<std::string>()) : "no such key");
  }

  Value use_optional(const Expression& expression, Scope scope) {
    Value optional = value_of(expression.operands[0], scope);
    const std::shared_ptr<const Value> value = optional.as<Optional>().value;
    if (expression.operation == Operation::transform_value) {
      return value ? optional_value(value_with(*value, expression.operands[1], scope)) : optional;
    }
    if (!value) return value_of(expression.operands[1], scope);
    return expression.operation == Operation::or_value ? *value : optional;
  }

  /// `deciding` if any operand is that, even if others fail.
  template <class Operand>
  Value decide(bool deciding, std::size_t count, Operand operand) {
    std::optional<Fault> worst;
    for (std::size_t at = 0; at < count; ++at) {
      try {
        if (operand(at).template as<bool>() == deciding) return {deciding};
      } catch (const Fault& fault) {
        steps_.spend(steps_of_a_fault);
        if (!worst || fault.unsupported()) worst = fault;
      }
    }
    if (worst) throw Fault(*worst);
    return {!deciding};
  }

  Value comprehension(const Expression& expression, Scope scope) {
    const Value range = plain_value_of(expression.operands[0], scope);
    const Values& elements = elements_of(range);
    const auto test = [&](std::size_t at) { return value_with(elements[at], expression.operands[1], scope); };
    if (expression.operation == Operation::all || expression.operation == Operation::exists) {
      return decide(expression.operation == Operation::exists, elements.size(), test);
    }
    const bool counts = expression.operation == Operation::exists_one;
    Values results;
    for (std::size_t at = 0; at < elements.size(); ++at) {
      if (!test(at).as<bool>()) continue;
      results.push_back(counts ? Value{} : value_with(elements[at], expression.operands[2], scope));
    }
    return counts ? Value{results.size() == 1} : list_value(std::move(results));
  }

  DeviceView device_;
  Steps steps_;
};

}  // namespace gpualloc::dra::detail::cel
