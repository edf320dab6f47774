package sfn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"konverge/internal/sandbox/wire"
)

// choice is a rule of a Choice state.
type choice struct {
	next, variable, operator string
	operand                  any
	rules                    []choice // of And, Or and Not
}

var (
	comparison = regexp.MustCompile(`^(String|Numeric|Boolean|Timestamp)(LessThan|GreaterThan)?(Equals)?(Path)?$`)
	typeTest   = regexp.MustCompile(`^Is(Present|Null|String|Numeric|Boolean|Timestamp)$`)
)

func (c *choice) UnmarshalJSON(data []byte) (err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for name, value := range fields {
		switch {
		case name == "Comment":
		case name == "Next":
			err = json.Unmarshal(value, &c.next)
		case name == "Variable":
			err = json.Unmarshal(value, &c.variable)
		case name == "And" || name == "Or":
			c.operator, err = name, json.Unmarshal(value, &c.rules)
		case name == "Not":
			c.operator, c.rules = name, make([]choice, 1)
			err = json.Unmarshal(value, &c.rules[0])
		case comparison.MatchString(name) || typeTest.MatchString(name):
			c.operator, err = name, wire.Unmarshal(value, &c.operand)
		default:
			err = fmt.Errorf("choice operator %s", name)
		}
		if err != nil {
			return err
		}
	}
	if c.operator == "" {
		return fmt.Errorf("a choice rule has no operator")
	}
	return nil
}

func (c *choice) holds(s scope) (bool, *stateError) {
	switch c.operator {
	case "And", "Or":
		decisive := c.operator == "Or"
		for _, rule := range c.rules {
			if held, failure := rule.holds(s); failure != nil || held == decisive {
				return held, failure
			}
		}
		return !decisive, nil
	case "Not":
		held, failure := c.rules[0].holds(s)
		return !held, failure
	case "IsPresent":
		_, found := s.find(c.variable)
		return c.operand == found, nil
	}
	value, failure := s.get(c.variable)
	if failure != nil {
		return false, failure
	}
	if kind, ok := strings.CutPrefix(c.operator, "Is"); ok {
		_, isKind := order(kind, value, value)
		return c.operand == (isKind || kind == "Null" && value == nil), nil
	}
	parts, operand := comparison.FindStringSubmatch(c.operator), c.operand
	if parts[4] != "" {
		operand, failure = s.get(fmt.Sprint(operand))
	}
	n, ok := order(parts[1], value, operand)
	return ok && (n < 0 && parts[2] == "LessThan" || n > 0 && parts[2] == "GreaterThan" || n == 0 && parts[3] != ""), failure
}

// order compares two values; ok is false unless both are of the kind.
func order(kind string, a, b any) (n int, ok bool) {
	switch kind {
	case "String":
		x, okX := a.(string)
		y, okY := b.(string)
		return strings.Compare(x, y), okX && okY
	case "Numeric":
		x, okX := asNumber(a)
		y, okY := asNumber(b)
		return cmp.Compare(x, y), okX && okY
	case "Timestamp":
		x, okX := asTime(a)
		y, okY := asTime(b)
		return x.Compare(y), okX && okY
	case "Boolean":
		_, okX := a.(bool)
		_, okY := b.(bool)
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)), okX && okY
	}
	return 0, false
}

func asNumber(value any) (float64, bool) {
	text, _ := value.(json.Number)
	n, err := text.Float64()
	return n, err == nil
}

func asTime(value any) (time.Time, bool) {
	text, _ := value.(string)
	t, err := time.Parse(time.RFC3339, text)
	return t, err == nil
}
