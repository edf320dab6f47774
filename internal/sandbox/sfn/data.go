package sfn

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// stateError is a failure by the name that Retry and Catch match.
type stateError struct {
	Name  string `json:"Error"`
	Cause string
}

func runtimeError(format string, args ...any) *stateError {
	return &stateError{"States.Runtime", fmt.Sprintf(format, args...)}
}

var (
	pathSyntax = regexp.MustCompile(`^\$\$?(\.[\w-]+|\[\d+\])*$`)
	pathStep   = regexp.MustCompile(`\.[\w-]+|\[\d+\]`)
)

// scope is what paths read: "$" is the data and "$$" the context object.
type scope struct{ data, context any }

func (s scope) find(path string) (value any, found bool) {
	if value = s.data; strings.HasPrefix(path, "$$") {
		value = s.context
	}
	for _, step := range pathStep.FindAllString(path, -1) {
		if name, isField := strings.CutPrefix(step, "."); isField {
			object, _ := value.(map[string]any)
			if value, found = object[name]; !found {
				return nil, false
			}
			continue
		}
		list, _ := value.([]any)
		index, _ := strconv.Atoi(strings.Trim(step, "[]"))
		if index >= len(list) {
			return nil, false
		}
		value = list[index]
	}
	return value, true
}

func (s scope) get(path string) (any, *stateError) {
	if !pathSyntax.MatchString(path) {
		return nil, runtimeError("the sandbox does not model the path or intrinsic function %q", path)
	}
	value, found := s.find(path)
	if !found {
		return nil, runtimeError("Invalid path '%s': the input has no such value", path)
	}
	return value, nil
}

// filter applies an InputPath or an OutputPath.
func (s scope) filter(p optionalPath) (any, *stateError) {
	if p.discard {
		return map[string]any{}, nil
	}
	return s.get(cmp.Or(p.path, "$"))
}

// fill applies Parameters or a ResultSelector; without one it returns the data.
func (s scope) fill(template any) (any, *stateError) {
	if template == nil {
		return s.data, nil
	}
	return s.expand(template)
}

func (s scope) expand(template any) (_ any, failure *stateError) {
	switch template := template.(type) {
	case map[string]any:
		result := map[string]any{}
		for key, value := range template {
			if name, isPath := strings.CutSuffix(key, ".$"); isPath {
				result[name], failure = s.get(fmt.Sprint(value))
			} else {
				result[name], failure = s.expand(value)
			}
			if failure != nil {
				return nil, failure
			}
		}
		return result, nil
	case []any:
		result := make([]any, len(template))
		for i := 0; i < len(template) && failure == nil; i++ {
			result[i], failure = s.expand(template[i])
		}
		return result, failure
	}
	return template, nil
}

// merge applies a ResultPath.
func merge(p optionalPath, input, result any) (any, *stateError) {
	if p.discard {
		return input, nil
	}
	return place(pathStep.FindAllString(p.path, -1), input, result)
}

func place(steps []string, into, value any) (_ any, failure *stateError) {
	if len(steps) == 0 {
		return value, nil
	}
	object, isObject := into.(map[string]any)
	name, isField := strings.CutPrefix(steps[0], ".")
	if !isField || !isObject && into != nil {
		return nil, &stateError{"States.ResultPathMatchFailure", "Unable to apply ResultPath to the input"}
	}
	result := map[string]any{}
	maps.Copy(result, object)
	result[name], failure = place(steps[1:], object[name], value)
	return result, failure
}
