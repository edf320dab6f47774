package eventbridge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// matcher tests one field of an event, which may be absent.
type matcher func(value any, present bool) bool

func compileObject(pattern json.RawMessage) (matcher, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(pattern, &fields) != nil || len(fields) == 0 {
		return nil, fmt.Errorf("event pattern: %s must be an object or a list, and not empty", pattern)
	}
	matchers := map[string]matcher{}
	for name, field := range fields {
		if name == "$or" {
			return nil, fmt.Errorf("the sandbox does not model $or in an event pattern")
		}
		compile := compileObject
		if field[0] == '[' {
			compile = compileAlternatives
		}
		var err error
		if matchers[name], err = compile(field); err != nil {
			return nil, err
		}
	}
	return eachElement(func(value any, _ bool) bool {
		object, _ := value.(map[string]any)
		for name, matches := range matchers {
			if field, present := object[name]; !matches(field, present) {
				return false
			}
		}
		return true
	}), nil
}

// eachElement lets a list in the event match by any of its elements.
func eachElement(matches matcher) matcher {
	return func(value any, present bool) bool {
		if list, ok := value.([]any); ok && len(list) > 0 {
			return slices.ContainsFunc(list, func(element any) bool { return matches(element, true) })
		} else if ok {
			return matches(nil, false)
		}
		return matches(value, present)
	}
}

func compileAlternatives(pattern json.RawMessage) (matcher, error) {
	var alternatives []any
	if json.Unmarshal(pattern, &alternatives) != nil || len(alternatives) == 0 {
		return nil, fmt.Errorf("event pattern: an empty list is not allowed")
	}
	matches, err := compileTest(alternatives)
	if err != nil {
		return nil, err
	}
	return eachElement(func(value any, present bool) bool {
		// Tests apply to leaves only.
		_, nested := value.(map[string]any)
		return matches(value, present && !nested)
	}), nil
}

func compileTest(test any) (matcher, error) {
	switch test := test.(type) {
	case []any:
		matchers := make([]matcher, len(test))
		for i := range test {
			var err error
			if matchers[i], err = compileTest(test[i]); err != nil {
				return nil, err
			}
		}
		return func(value any, present bool) bool {
			return slices.ContainsFunc(matchers, func(m matcher) bool { return m(value, present) })
		}, nil
	case map[string]any:
		return compileOperator(test)
	}
	return func(value any, present bool) bool { return present && value == test }, nil
}

func compileOperator(test map[string]any) (matcher, error) {
	if len(test) != 1 {
		return nil, fmt.Errorf("event pattern: %v must have one operator", test)
	}
	if want, ok := test["exists"].(bool); ok {
		return func(_ any, present bool) bool { return present == want }, nil
	}
	if excluded, ok := test["anything-but"]; ok {
		matches, err := compileTest(excluded)
		return func(value any, present bool) bool { return present && !matches(value, present) }, err
	}
	for name, holds := range map[string]func(a, b string) bool{"prefix": strings.HasPrefix, "suffix": strings.HasSuffix, "equals-ignore-case": strings.EqualFold} {
		if operand, ok := test[name].(string); ok {
			return func(value any, _ bool) bool {
				text, ok := value.(string)
				return ok && holds(text, operand)
			}, nil
		}
	}
	return nil, fmt.Errorf("the sandbox does not model %v in an event pattern", test)
}
