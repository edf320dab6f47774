package template

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Scope is a template in one stack.
type Scope struct {
	Template                            *Template
	Parameters                          map[string]string // from Bind
	Account, Region, StackName, StackID string
	// Attribute returns an attribute of a resource, or its Ref when the name is empty.
	Attribute func(logicalID, name string) (any, error)
	// Functions are those that need more than the template. Each gets its argument evaluated.
	Functions map[string]func(argument string) (any, error)
}

// Evaluate replaces the intrinsic functions in a value. AWS::NoValue gives nil, and what holds
// it is left out.
func (s *Scope) Evaluate(value any) (any, error) {
	e := &evaluator{Scope: s}
	return e.value(value), e.err
}

// Holds evaluates a named condition. The empty name always holds.
func (s *Scope) Holds(condition string) (bool, error) {
	e := &evaluator{Scope: s}
	return condition == "" || e.condition(condition), e.err
}

// evaluator keeps the first error, so that the functions read as plain expressions.
type evaluator struct {
	*Scope
	conditions []string // being evaluated
	err        error
}

func (e *evaluator) fail(format string, args ...any) any {
	if e.err == nil {
		e.err = fmt.Errorf(format, args...)
	}
	return ""
}

func (e *evaluator) value(value any) any {
	switch value := value.(type) {
	case []any:
		list := []any{}
		for _, element := range value {
			if result := e.value(element); result != nil {
				list = append(list, result)
			}
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if len(value) == 1 && (key == "Ref" || strings.HasPrefix(key, "Fn::") || key == "Condition" && e.conditions != nil) {
				return e.call(key, value[key])
			}
			if result := e.value(value[key]); result != nil {
				object[key] = result
			}
		}
		return object
	}
	return value
}

func (e *evaluator) text(value any) string {
	switch value := e.value(value).(type) {
	case nil, []any, map[string]any:
		e.fail("expected a string, found %v", value)
		return ""
	default:
		return fmt.Sprint(value)
	}
}

func (e *evaluator) list(value any) []any {
	list, ok := e.value(value).([]any)
	if !ok {
		e.fail("expected a list, found %v", value)
	}
	return list
}

var arity = map[string]int{"Fn::If": 3, "Fn::FindInMap": 3, "Fn::Join": 2, "Fn::Select": 2, "Fn::Split": 2, "Fn::Equals": 2, "Fn::Not": 1}

func (e *evaluator) call(function string, argument any) any {
	args, isList := argument.([]any)
	if n := arity[function]; n > 0 && len(args) != n {
		return e.fail("%s takes a list of %d", function, n)
	}
	switch function {
	case "Ref":
		return e.reference(e.text(argument))
	case "Condition":
		return e.condition(e.text(argument))
	case "Fn::GetAtt":
		if isList {
			return e.reference(e.join(".", args))
		}
		return e.reference(e.text(argument))
	case "Fn::Sub":
		if len(args) == 2 {
			variables, _ := args[1].(map[string]any)
			return e.substitute(e.text(args[0]), variables)
		}
		return e.substitute(e.text(argument), nil)
	case "Fn::If":
		if e.condition(e.text(args[0])) {
			return e.value(args[1])
		}
		return e.value(args[2])
	case "Fn::Join":
		return e.join(e.text(args[0]), e.list(args[1]))
	case "Fn::Split":
		return split(e.text(args[1]), e.text(args[0]), func(s string) string { return s })
	case "Fn::Select":
		list := e.list(args[1])
		if i, err := strconv.Atoi(e.text(args[0])); err == nil && i >= 0 && i < len(list) {
			return list[i]
		}
		return e.fail("Fn::Select cannot select nonexistent value at index %v", args[0])
	case "Fn::FindInMap":
		if value, ok := e.Template.Mappings[e.text(args[0])][e.text(args[1])][e.text(args[2])]; ok {
			return value
		}
		return e.fail("unable to get mapping for %s", e.join("::", args))
	case "Fn::Base64":
		return base64.StdEncoding.EncodeToString([]byte(e.text(argument)))
	case "Fn::Equals":
		return fmt.Sprint(e.value(args[0])) == fmt.Sprint(e.value(args[1]))
	case "Fn::Not":
		return e.value(args[0]) != true
	case "Fn::And":
		return !slices.Contains(e.list(argument), any(false))
	case "Fn::Or":
		return slices.Contains(e.list(argument), any(true))
	}
	if e.Functions[function] == nil {
		return e.fail("the sandbox does not model %s", function)
	}
	value, err := e.Functions[function](e.text(argument))
	if err != nil {
		return e.fail("%w", err)
	}
	return value
}

func (e *evaluator) join(separator string, list []any) string {
	parts := make([]string, len(list))
	for i, element := range list {
		parts[i] = e.text(element)
	}
	return strings.Join(parts, separator)
}

func split(text, separator string, clean func(string) string) (list []any) {
	for part := range strings.SplitSeq(text, separator) {
		list = append(list, clean(part))
	}
	return list
}

func (e *evaluator) condition(name string) bool {
	definition, ok := e.Template.Conditions[name]
	if !ok || slices.Contains(e.conditions, name) {
		e.fail("the condition %s is undefined or circular", name)
		return false
	}
	outer := e.conditions
	e.conditions = append(slices.Clone(outer), name)
	defer func() { e.conditions = outer }()
	return e.value(definition) == true
}

// reference resolves "Name" as Ref does, and "Name.Attribute" as Fn::GetAtt does.
func (e *evaluator) reference(name string) any {
	pseudo := map[string]any{
		"AWS::AccountId": e.Account, "AWS::Region": e.Region, "AWS::StackName": e.StackName, "AWS::StackId": e.StackID,
		"AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com", "AWS::NoValue": nil, "AWS::NotificationARNs": []any{},
	}
	if value, ok := pseudo[name]; ok {
		return value
	}
	if value, ok := e.Parameters[name]; ok && e.Template.Parameters[name].isList() {
		return split(value, ",", strings.TrimSpace)
	} else if ok {
		return value
	}
	id, attribute, _ := strings.Cut(name, ".")
	if _, ok := e.Template.Resources[id]; !ok {
		return e.fail("unresolved resource dependencies [%s]", id)
	}
	value, err := e.Attribute(id, attribute)
	if err != nil {
		return e.fail("%w", err)
	}
	return value
}

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

func (e *evaluator) substitute(text string, variables map[string]any) string {
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		if literal, escaped := strings.CutPrefix(match, "${!"); escaped {
			return "${" + literal
		}
		name := strings.TrimSpace(match[2 : len(match)-1])
		if value, ok := variables[name]; ok {
			return e.text(value)
		}
		return e.text(e.reference(name))
	})
}
