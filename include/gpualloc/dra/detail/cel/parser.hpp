#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/dra/detail/cel/expression.hpp>
#include <gpualloc/dra/detail/cel/functions.hpp>
#include <gpualloc/dra/detail/cel/lexer.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail::cel {

/// Parses by precedence climbing, expands macros and resolves names. It checks no types. Everything throws `Fault`.
class Parser {
 public:
  static constexpr std::size_t longest = std::size_t{10} * 1024;
  static constexpr std::size_t deepest = 100;

  explicit Parser(std::string_view text) {
    if (text.size() > longest) throw Fault(concat(text.size(), " bytes are more than the limit of ", longest));
    tokens_ = Lexer(text).tokens();
  }

  Expression parse() && {
    Expression whole = expression();
    if (peek().kind != Token::Kind::end) throw unexpected();
    return whole;
  }

 private:
  using Operands = std::vector<Expression>;
  using Kind = Token::Kind;

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool sees(std::string_view symbol, std::size_t ahead = 0) const {
    return peek(ahead).kind == Kind::symbol && peek(ahead).text == symbol;
  }
  [[nodiscard]] Fault unexpected() const {
    return syntax_fault(peek().offset,
                        peek().kind == Kind::end ? "it ends too soon" : "unexpected " + quote(peek().text));
  }
  bool accept(std::string_view symbol) {
    const bool seen = sees(symbol);
    if (seen) ++at_;
    return seen;
  }
  void expect(std::string_view symbol) {
    if (!accept(symbol)) throw unexpected();
  }
  std::string_view word() {
    if (peek().kind != Kind::word) throw unexpected();
    return tokens_[at_++].text;
  }

  static Fault too_deep() {
    return Fault(concat("it is nested more than the limit of ", deepest, " levels deep"), true);
  }
  static Expression constant(Value value) { return {.constant = std::move(value)}; }

  template <class... Parts>
  static Operands list_of(Parts... parts) {
    Operands operands;
    (operands.push_back(std::move(parts)), ...);
    return operands;
  }

  static Expression make(Operation operation, Operands operands) {
    Expression made{operation, std::move(operands)};
    for (const Expression& operand : made.operands) made.height = std::max(made.height, operand.height + 1);
    if (made.height > deepest) throw too_deep();
    return made;
  }

  static Expression call(std::string_view name, Function::Form form, Operands arguments) {
    const auto known = std::ranges::find_if(functions(), [&](const Function& one) {
      return one.name == name && (one.form == form || one.form == Function::Form::either) &&
             one.fewest <= arguments.size() && arguments.size() <= one.most;
    });
    if (known == functions().end()) {
      const bool method = form == Function::Form::method;
      throw not_supported(concat(method ? "the method " : "the function ", printable(name), " with ",
                                 counted(arguments.size() - (method ? 1 : 0), "argument")));
    }
    Expression made = make(Operation::call, std::move(arguments));
    made.function = &*known;
    if (name == "matches" || name == "find" || name == "findAll") {
      if (const auto* pattern = made.operands[1].constant.get<std::string>()) made.pattern.emplace(*pattern);
    }
    return made;
  }

  Expression expression() {
    if (++depth_ > deepest) throw too_deep();
    Expression result = logical(Operation::disjunction);
    if (accept("?")) {
      Operands operands = list_of(std::move(result), logical(Operation::disjunction));
      expect(":");
      operands.push_back(expression());
      result = make(Operation::conditional, std::move(operands));
    }
    --depth_;
    return result;
  }

  Expression logical(Operation operation) {
    const bool loosest = operation == Operation::disjunction;
    Operands operands;
    do {
      operands.push_back(loosest ? logical(Operation::conjunction) : binary(1));
    } while (accept(loosest ? "||" : "&&"));
    return operands.size() == 1 ? std::move(operands[0]) : make(operation, std::move(operands));
  }

  /// Of the next token. 0 if it is no binary operator.
  [[nodiscard]] int precedence() const {
    if (sees("*") || sees("/") || sees("%")) return 3;
    if (sees("+") || sees("-")) return 2;
    return sees("==") || sees("!=") || sees("<") || sees("<=") || sees(">") || sees(">=") || sees("in") ? 1 : 0;
  }

  Expression binary(int loosest) {
    Expression left = unary();
    for (int level = precedence(); level >= loosest; level = precedence()) {
      const std::string_view symbol = tokens_[at_++].text;
      left = call(symbol, Function::Form::global, list_of(std::move(left), binary(level + 1)));
    }
    return left;
  }

  [[nodiscard]] bool sees_negative_integer() const { return sees("-") && peek(1).kind == Kind::integer; }

  Expression unary() {
    const std::string_view symbol = sees("!") ? "!" : "-";
    bool odd = false;
    while (!sees_negative_integer() && accept(symbol)) odd = !odd;
    Expression operand = member();
    return odd ? call(symbol, Function::Form::global, list_of(std::move(operand))) : std::move(operand);
  }

  Expression member() {
    Expression value = primary();
    while (sees(".") || sees("[")) {
      const bool bracket = tokens_[at_++].text == "[";
      const Operation indexing = accept("?") ? Operation::optional_index : Operation::index;
      if (bracket) {
        value = make(indexing, list_of(std::move(value), expression()));
        expect("]");
      } else if (const std::string_view name = word(); indexing == Operation::index && accept("(")) {
        value = method(name, std::move(value));
      } else {
        value = make(indexing, list_of(std::move(value), constant({std::string(name)})));
      }
    }
    return value;
  }

  Expression primary() {
    if (peek().kind == Kind::literal) return constant(tokens_[at_++].value);
    if (peek().kind == Kind::integer || sees_negative_integer()) return integer();
    if (accept("[")) return collection(Operation::list, "]");
    if (accept("{")) return collection(Operation::map, "}");
    if (accept("(")) return closed(expression());
    accept(".");
    const std::size_t offset = peek().offset;
    const std::string_view name = word();
    return accept("(") ? function(name) : identifier(name, offset);
  }

  Expression closed(Expression value) {
    expect(")");
    return value;
  }

  Expression integer() {
    const bool negative = accept("-");
    const Token& token = tokens_[at_++];
    const Int128 number = negative ? -*token.value.whole() : *token.value.whole();
    if (number < INT64_MIN || number > INT64_MAX)
      throw syntax_fault(token.offset, quote(token.text) + " is out of range");
    return constant({static_cast<std::int64_t>(number)});
  }

  Expression collection(Operation operation, std::string_view closing) {
    Operands operands;
    while (!accept(closing)) {
      if (sees("?")) throw not_supported("an optional element");
      operands.push_back(expression());
      if (operation == Operation::map) {
        expect(":");
        operands.push_back(expression());
      }
      if (!sees(closing)) expect(",");
    }
    return make(operation, std::move(operands));
  }

  Expression identifier(std::string_view name, std::size_t offset) {
    if (const auto bound = std::find(variables_.rbegin(), variables_.rend(), name); bound != variables_.rend()) {
      return {.operation = Operation::variable, .scopes_out = static_cast<std::size_t>(bound - variables_.rbegin())};
    }
    if (name == "device") return constant({DevicePart{}});
    if (sees(".") && peek(1).kind == Kind::word && sees("(", 2) && is_library(name)) {
      const std::string qualified = concat(name, '.', peek(1).text);
      at_ += 3;
      return function(qualified);
    }
    const auto* type = std::ranges::find(Value::type_names, name);
    if (type != Value::type_names.end() && name != "quantity" && name != "semver") return constant({Type{*type}});
    if (name == "bytes") throw not_supported("the type bytes");
    throw syntax_fault(offset, quote(name) + " is not declared; the only variable is device");
  }

  static bool is_library(std::string_view name) {
    constexpr std::array<std::string_view, 7> names{"cel", "optional", "sets", "lists", "strings", "format", "ip"};
    return std::ranges::find(names, name) != names.end();
  }

  /// The rest of a list of arguments, up to its closing parenthesis.
  Operands arguments(Operands operands) {
    if (accept(")")) return operands;
    do {
      operands.push_back(expression());
    } while (accept(","));
    expect(")");
    return operands;
  }

  Expression function(std::string_view name) {
    if (name == "dyn") return closed(expression());
    if (name == "has") {
      Expression field = expression();
      if (field.operation != Operation::index || tokens_[at_ - 1].text == "]") {
        throw syntax_fault(peek().offset, "has() takes a field, as in has(a.b)");
      }
      field.operation = Operation::has;
      return closed(std::move(field));
    }
    if (name != "cel.bind") return call(name, Function::Form::global, arguments({}));
    const std::string_view variable = word();
    expect(",");
    Expression value = expression();
    expect(",");
    return closed(make(Operation::bind, list_of(std::move(value), expression_with(variable))));
  }

  Expression expression_with(std::string_view variable) {
    variables_.push_back(variable);
    Expression body = expression();
    variables_.pop_back();
    return body;
  }

  Expression method(std::string_view name, Expression receiver) {
    if (name == "or" || name == "orValue") {
      const Operation operation = name == "or" ? Operation::or_optional : Operation::or_value;
      return closed(make(operation, list_of(std::move(receiver), expression())));
    }
    if (name == "all") return macro(Operation::all, std::move(receiver));
    if (name == "exists") return macro(Operation::exists, std::move(receiver));
    if (name == "exists_one" || name == "existsOne") return macro(Operation::exists_one, std::move(receiver));
    if (name == "optMap") return macro(Operation::transform_value, std::move(receiver));
    if (name == "filter" || name == "map") return transformation(name == "filter", std::move(receiver));
    for (const std::string_view rare : {"transformList", "transformMap", "transformMapEntry", "sortBy", "optFlatMap"}) {
      if (name == rare) throw not_supported(concat("the macro ", name));
    }
    return call(name, Function::Form::method, arguments(list_of(std::move(receiver))));
  }

  Expression macro(Operation operation, Expression range) {
    const std::string_view variable = word();
    expect(",");
    if (peek().kind == Kind::word && sees(",", 1)) throw not_supported("a macro with two variables");
    return closed(make(operation, list_of(std::move(range), expression_with(variable))));
  }

  Expression transformation(bool is_filter, Expression range) {
    const std::string_view variable = word();
    expect(",");
    Operands operands = list_of(std::move(range), expression_with(variable));
    if (is_filter) {
      operands.push_back({.operation = Operation::variable});
    } else if (accept(",")) {
      operands.push_back(expression_with(variable));
    } else {
      operands.insert(operands.begin() + 1, constant({true}));
    }
    return closed(make(Operation::transform, std::move(operands)));
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
  std::vector<std::string_view> variables_;  // Those in scope, the innermost last.
};

}  // namespace gpualloc::dra::detail::cel
