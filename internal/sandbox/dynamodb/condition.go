package dynamodb

import (
	"slices"
	"strconv"
	"strings"
)

// condition is a node of a condition, filter or key condition expression.
type condition struct {
	op            string
	children      []*condition // of AND, OR and NOT
	operands      []operand
	parenthesised bool
}

// operand is a value, a path, or the size of what is at a path.
type operand struct {
	value *Value
	path  path
	size  bool
}

var conditionArity = map[string]int{
	"attribute_exists": 1, "attribute_not_exists": 1, "attribute_type": 2, "begins_with": 2, "contains": 2,
}

func (p *parser) condition() *condition {
	return p.chain("OR", func() *condition { return p.chain("AND", p.negation) })
}

func (p *parser) chain(op string, term func() *condition) *condition {
	left := term()
	for p.accept(op) {
		left = &condition{op: op, children: []*condition{left, term()}}
	}
	return left
}

func (p *parser) negation() *condition {
	switch {
	case p.accept("NOT"):
		return &condition{op: "NOT", children: []*condition{p.negation()}}
	case p.accept("("):
		inner := p.condition()
		p.expect(")")
		if inner.parenthesised {
			p.fail("The expression has redundant parentheses;")
		}
		inner.parenthesised = true
		return inner
	case p.peek(1) == "(" && conditionArity[p.peek(0)] > 0:
		c := &condition{op: p.next(), operands: p.operandList()}
		if len(c.operands) != conditionArity[c.op] || c.operands[0].path == nil {
			p.fail("Incorrect operands for operator or function; operator or function: %s", c.op)
		}
		if c.op == "begins_with" {
			p.requireKinds(c, "S", "B")
		}
		return c
	}
	return p.comparison()
}

func (p *parser) comparison() *condition {
	c := &condition{operands: []operand{p.operand()}, op: strings.ToUpper(p.peek(0))}
	switch c.op {
	case "=", "<>", "<", "<=", ">", ">=":
		p.next()
		c.operands = append(c.operands, p.operand())
	case "BETWEEN":
		p.next()
		low := p.operand()
		p.expect("AND")
		c.operands = append(c.operands, low, p.operand())
		if order, _ := compare(low.value, c.operands[2].value); order > 0 {
			p.fail("The BETWEEN operator requires upper bound to be greater than or equal to lower bound")
		}
	case "IN":
		p.next()
		if c.operands = append(c.operands, p.operandList()...); len(c.operands) > 101 {
			p.fail("The IN operator is provided with too many operands")
		}
	default:
		p.failSyntax()
	}
	if c.op != "=" && c.op != "<>" && c.op != "IN" {
		p.requireKinds(c, "S", "N", "B")
	}
	return c
}

func (p *parser) requireKinds(c *condition, allowed ...string) {
	for _, o := range c.operands {
		if o.value != nil && !slices.Contains(allowed, o.value.kind()) {
			p.fail("Incorrect operand type for operator or function; operator or function: %s, operand type: %s", c.op, o.value.kind())
		}
	}
}

func (p *parser) operandList() []operand {
	p.expect("(")
	list := []operand{p.operand()}
	for p.accept(",") {
		list = append(list, p.operand())
	}
	p.expect(")")
	return list
}

func (p *parser) operand() operand {
	switch {
	case strings.HasPrefix(p.peek(0), ":"):
		return operand{value: p.value()}
	case p.peek(1) == "(":
		if name := p.next(); name != "size" {
			p.fail("Invalid function name; function: %s", name)
		}
		p.expect("(")
		defer p.expect(")")
		return operand{path: p.path(), size: true}
	}
	return operand{path: p.path()}
}

func (o operand) eval(item Item) *Value {
	if o.value != nil {
		return o.value
	}
	v := o.path.get(item)
	if !o.size || v == nil {
		return v
	}
	if v.N != nil || v.BOOL != nil || v.NULL != nil {
		return nil
	}
	return &Value{N: new(strconv.Itoa(len(v.text()) + len(v.M) + len(v.L) + len(v.members())))}
}

// holds evaluates the condition; a nil one always holds.
func (c *condition) holds(item Item) bool {
	if c == nil {
		return true
	}
	switch c.op {
	case "AND":
		return c.children[0].holds(item) && c.children[1].holds(item)
	case "OR":
		return c.children[0].holds(item) || c.children[1].holds(item)
	case "NOT":
		return !c.children[0].holds(item)
	}
	a := c.operands[0].eval(item)
	switch c.op {
	case "attribute_exists":
		return a != nil
	case "attribute_not_exists":
		return a == nil
	case "IN":
		return slices.ContainsFunc(c.operands[1:], func(o operand) bool { return equal(a, o.eval(item)) })
	case "BETWEEN":
		return related(">=", a, c.operands[1].eval(item)) && related("<=", a, c.operands[2].eval(item))
	}
	return related(c.op, a, c.operands[1].eval(item))
}

func related(op string, a, b *Value) bool {
	if a == nil || b == nil {
		return op == "<>"
	}
	order, ordered := compare(a, b)
	switch op {
	case "=", "<>":
		return equal(a, b) == (op == "=")
	case "attribute_type":
		return a.kind() == b.text()
	case "begins_with":
		return ordered && a.N == nil && strings.HasPrefix(a.text(), b.text())
	case "contains":
		return ordered && a.N == nil && strings.Contains(a.text(), b.text()) ||
			a.kind() == b.kind()+"S" && slices.Contains(a.members(), b.text()) ||
			slices.ContainsFunc(a.L, func(element *Value) bool { return equal(element, b) })
	}
	return ordered && (order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && strings.HasSuffix(op, "="))
}

// mentions reports whether the condition reads a top-level attribute.
func (c *condition) mentions(name string) bool {
	return c != nil && (slices.ContainsFunc(c.children, func(child *condition) bool { return child.mentions(name) }) ||
		slices.ContainsFunc(c.operands, func(o operand) bool { return o.path != nil && o.path[0].name == name }))
}
