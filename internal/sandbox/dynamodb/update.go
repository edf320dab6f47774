package dynamodb

import (
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

// action is one part of an update expression. It computes the path's new value from the item
// as it was before the update; nil removes the path.
type action struct {
	path    path
	compute term
}

type term func(old Item) (*Value, error)

var errOperandType = wire.Invalid("An operand in the update expression has an incorrect data type")

func (p *parser) update() (actions []action) {
	seen := map[string]bool{}
	for p.peek(0) != "" {
		clause := strings.ToUpper(p.peek(0))
		if !slices.Contains([]string{"SET", "REMOVE", "ADD", "DELETE"}, clause) {
			p.failSyntax()
		}
		if seen[clause] {
			p.fail("The %q section can only be used once in an update expression;", clause)
		}
		seen[clause] = true
		p.next()
		for more := true; more; more = p.accept(",") {
			actions = append(actions, p.action(clause))
		}
	}
	p.refuseOverlap(pathsOf(actions))
	return actions
}

func pathsOf(actions []action) []path {
	paths := make([]path, len(actions))
	for i, a := range actions {
		paths[i] = a.path
	}
	return paths
}

func (p *parser) action(clause string) action {
	target := p.path()
	switch clause {
	case "SET":
		p.expect("=")
		left := p.term()
		if sign := p.peek(0); p.accept("+") || p.accept("-") {
			return action{target, combine(left, p.term(), func(a, b *Value) (*Value, error) { return sum(a, b, sign) })}
		}
		return action{target, left}
	case "REMOVE":
		return action{target, func(Item) (*Value, error) { return nil, nil }}
	}
	value := p.value()
	if !value.isSet() && (clause == "DELETE" || value.N == nil) {
		p.fail("Incorrect operand type for operator or function; operator: %s, operand type: %s", clause, value.kind())
	}
	return action{target, func(old Item) (*Value, error) { return addOrDelete(clause, target.get(old), value) }}
}

func (p *parser) term() term {
	if strings.HasPrefix(p.peek(0), ":") {
		value := p.value()
		return func(Item) (*Value, error) { return value, nil }
	}
	if p.peek(1) == "(" {
		return p.function()
	}
	source := p.path()
	return func(old Item) (*Value, error) {
		if value := source.get(old); value != nil {
			return value, nil
		}
		return nil, wire.Invalid("The provided expression refers to an attribute that does not exist in the item")
	}
}

func (p *parser) function() term {
	name := p.next()
	p.expect("(")
	defer p.expect(")")
	switch name {
	case "if_not_exists":
		source := p.path()
		p.expect(",")
		fallback := p.term()
		return func(old Item) (*Value, error) {
			if value := source.get(old); value != nil {
				return value, nil
			}
			return fallback(old)
		}
	case "list_append":
		first := p.term()
		p.expect(",")
		return combine(first, p.term(), func(a, b *Value) (*Value, error) {
			if a.L == nil || b.L == nil {
				return nil, errOperandType
			}
			return &Value{L: append(slices.Clone(a.L), b.L...)}, nil
		})
	}
	p.fail("Invalid function name; function: %s", name)
	return nil
}

func combine(left, right term, op func(a, b *Value) (*Value, error)) term {
	return func(old Item) (*Value, error) {
		a, err := left(old)
		if err != nil {
			return nil, err
		}
		b, err := right(old)
		if err != nil {
			return nil, err
		}
		return op(a, b)
	}
}

func sum(a, b *Value, sign string) (*Value, error) {
	if a.N == nil || b.N == nil {
		return nil, errOperandType
	}
	n := number(*b.N)
	if sign == "-" {
		n.Neg(n)
	}
	text, err := formatNumber(n.Add(number(*a.N), n))
	return &Value{N: &text}, err
}

func addOrDelete(clause string, current, value *Value) (*Value, error) {
	switch {
	case current == nil && clause == "ADD":
		return value, nil
	case current == nil:
		return nil, nil
	case current.kind() != value.kind():
		return nil, errOperandType
	case value.N != nil:
		return sum(current, value, "+")
	}
	given := value.members()
	members := slices.DeleteFunc(current.members(), func(m string) bool { return slices.Contains(given, m) })
	if clause == "ADD" {
		members = append(members, given...)
	}
	if len(members) == 0 {
		return nil, nil
	}
	return newSet(value.kind(), members), nil
}

func applyActions(actions []action, old Item) (Item, error) {
	root := &Value{M: old}
	var removals []path
	for _, a := range actions {
		value, err := a.compute(old)
		if err != nil {
			return nil, err
		}
		if value == nil {
			removals = append(removals, a.path)
		} else if root, err = a.path.set(root, value); err != nil {
			return nil, err
		}
	}
	// Indexes refer to a list as it was, so later elements go first.
	slices.SortFunc(removals, func(a, b path) int {
		return slices.CompareFunc(b, a, func(x, y step) int { return x.index - y.index })
	})
	for _, removal := range removals {
		var err error
		if root, err = removal.set(root, nil); err != nil {
			return nil, err
		}
	}
	return root.M, nil
}
